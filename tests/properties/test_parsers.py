"""Whatever a device sends back gives a value or an error with a code."""

import json
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import strategies as st

from orchestrator.backends.ascend.runtime import reading as ascend
from orchestrator.backends.ascend.runtime.npu_smi import read_chips
from orchestrator.backends.onnx.runtime.perf_test import read_perf_test
from orchestrator.backends.onnx.runtime.profile import read_profile
from orchestrator.backends.paddle.runtime.profiles import layers_of, read_layer_values, read_tables
from orchestrator.backends.paddle.runtime.reading import read_run
from orchestrator.backends.rknn.runtime import profile as rknn_profile
from orchestrator.backends.rknn.runtime.benchmark import read_benchmark
from orchestrator.backends.rknn.runtime.monitor import read_monitor
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.files import Blob
from orchestrator.devices.facts import read_facts
from orchestrator.devices.remote.cache import free_bytes, missing
from orchestrator.devices.remote.lease import current_holder
from orchestrator.devices.remote.sensors import read_sensors, throttling_signs
from orchestrator.results.types import Facts
from orchestrator.runtimes.agent import has_python, read_engine_report
from orchestrator.runtimes.command_line import job_from
from orchestrator.spec.playbook import JobSpec
from orchestrator.sweep.planning.lookup import device_at
from tests.backends.paddle.support import RUNS
from tests.backends.paddle.test_pasted import LINES
from tests.backends.rknn.support import STAND_INS
from tests.properties.damage import chances, damaged_document, damaged_text, for_all, read_or_refused

JOB = SimpleNamespace(spec=JobSpec(warmup=0, repeats=2))
HERE = device_at("local://")
BLOB = Blob(Path("tool"), "ab12" * 16, 7, executable=True)

PADDLE_OUT, PADDLE_ERR = ([path.read_text() for path in sorted(RUNS.glob(glob))] for glob in ("*.out", "*.err"))
PADDLE_PROFILE = """Timing cycle = 2
===== Concise Dispatch Profiler Summary: N/A, Exclude 1 warm-ups =====
OperatorType KerneAttr(Place) KernelFuncName Avg(ms) Avg(%) MFLOPs CalledTimes
conv2d arm/float/NCHW conv_3x3 1.250 99.00% 21.5 1
"""
PERF_TEST = (
    "Session creation time cost: 0.25 s\nFirst inference time cost: 12 ms\nPeak working set size: 524288 bytes\n"
)
PERF_TEST_SAMPLES = "model,1e-03,524288,97,0\nmodel,0.002,524288,97,1\n"
ORT_PROFILE = [{"cat": "Node", "name": "a_kernel_time", "dur": 7, "args": {"op_name": "Mul", "provider": "CPU"}}]
RKNN = """total weight size: 12
output tensors:
  index=0, name=y, n_dims=2, dims=[1, 3], n_elems=3, fmt=NCHW, type=FP16
custom string:
Begin perf ...
   0: Elapse Time = 1.00ms, FPS = 1.00
   1: Elapse Time = 2.00ms, FPS = 1.00
"""
RKNN_MONITOR = "NPU load: Core0: 71%, Core1: 0%\nfrequency: 900000000 userspace\n"
NPU_SMI = subprocess.check_output(["sh", STAND_INS / "cann/npu-smi", "info"], text=True)
SENSORS = """reading|12.5 40.1
zone|cpu|45000
cooling|cpufreq-0|1
cpu|policy0|1800000|2000000
devfreq|npu|900000000
supply|Battery|80|Charging|
Thermal Status: 1
Current temperatures from HAL:
Temperature{mValue=41.5, mType=0, mName=CPU0, mStatus=0}
  level: 80
"""
FACTS = """os=android
workdir=/data/local/tmp/orch
[ro.build.version.sdk]: [29]
compatible=radxa,rock-5b rockchip,rk3588
cores=8
core_khz=1800000 2400000
memory_kb=8000000
elf_header=177 105 114 106
python=Python 3.7.1
end=end
"""
LEASE = 'held|run.1|boot 20.5|boot 10.5|no|{"user": "me", "host": "pc", "machine": "m", "pid": 7}\n'
LISTING = f"-r-xr-xr-x 1 0 0 7 2001-09-09 01:46 {BLOB.name}\ndf /dev/a 1000 400 600 40% /data\n"
ENVELOPE = {
    "versions": {"onnxruntime": "1.20"},
    "peak_memory_mb": 20.5,
    "report": {
        "init_ms": 1,
        "first_ms": 1,
        "samples_ms": [1.5, 2],
        "outputs": [
            {"name": "y", "dtype": "float32", "shape": [1], "file": "output-0.bin"},
            {"name": "z", "dtype": "string", "shape": [2]},
        ],
        "ascend": {"soc": "Ascend310", "visible_devices": "0"},
    },
}


@pytest.fixture
def launch(project):
    """The files of a launch that succeeded, with these added."""

    def write(files):
        for name, content in {"status": "0", "result.json": "{}", "output-0.bin": bytes(4), **files}.items():
            project.write(name, content)
        return LaunchFiles(project.folder)

    return write


def answering(text):
    """A transport on which every command prints this."""
    return SimpleNamespace(run=lambda *_, **__: SimpleNamespace(status=0, stdout=text.encode(), stderr=b""))


def holder_in(text):
    return current_holder(answering(text), Facts(os="linux", workdir="/w"))


def python_in(facts):
    return has_python(SimpleNamespace(device=HERE, facts=read_facts(answering(facts), HERE.spec)))


def test_the_samples_are_good_before_they_are_damaged(launch):
    assert layers_of(read_tables(PADDLE_PROFILE))[0].avg_ms == 1.25
    assert read_perf_test(JOB, launch({"stdout.log": PERF_TEST, "samples.csv": PERF_TEST_SAMPLES})).latency.init == 250
    assert read_benchmark(JOB, launch({"stdout.log": RKNN})).outputs[0].count == 3
    assert len(read_engine_report(launch({"result.json": ENVELOPE})).outputs) == len(read_chips(NPU_SMI)) == 2
    assert (read_profile(ORT_PROFILE)[0].name, read_sensors(SENSORS)[0].temperature_c) == ("a", 45)
    assert (python_in(FACTS), str(holder_in(LEASE))) == (True, "me@pc (run run)")
    assert (missing([BLOB], LISTING), free_bytes(LISTING)) == ([], 600 * 1024)


@for_all(st.sampled_from([0, 0, 1, 134, 139]), damaged_text(*PADDLE_OUT), damaged_text(*PADDLE_ERR))
def test_paddle_reports_and_failures(status, stdout, stderr):
    read_or_refused(read_run, status, stdout, stderr, "nnadapter", None)


@for_all(damaged_text(PADDLE_PROFILE, (RUNS / "precision_nb.err").read_text()))
def test_paddle_profiles(stderr):
    layers_of(read_tables(stderr))
    read_layer_values(stderr)


@for_all(damaged_text(PERF_TEST), damaged_text(PERF_TEST_SAMPLES) | st.just(PERF_TEST_SAMPLES))
def test_perf_test(launch, stdout, samples):
    read_or_refused(read_perf_test, JOB, launch({"stdout.log": stdout, "samples.csv": samples}))


@for_all(damaged_document(ORT_PROFILE))
def test_onnx_runtimes_profile(events):
    read_or_refused(read_profile, events)


@for_all(damaged_text(RKNN, "rknn_init fail! ret=-13\n" + RKNN + "rknn run error -1\n"), damaged_text(RKNN_MONITOR))
def test_rknn(launch, stdout, monitor):
    read_or_refused(read_benchmark, JOB, launch({"stdout.log": stdout}))
    read_monitor(monitor)


@for_all(damaged_text((STAND_INS / "rknn_layers.txt").read_text() * 3))
def test_rknn_profiles(log):
    rknn_profile.read_profile(log)


@for_all(damaged_text(*LINES), st.booleans())
def test_pasted_lines(line, as_words):
    read_or_refused(job_from, line.split(" ") if as_words else line, None)


@for_all(damaged_text(NPU_SMI))
def test_npu_smi(table):
    read_chips(table)


@for_all(damaged_text(SENSORS * 2))
def test_sensors(text):
    throttling_signs(read_sensors(text), 80)


@for_all(damaged_text(FACTS))
def test_facts(text):
    read_or_refused(python_in, text)


@for_all(damaged_text(LEASE))
def test_leases(text):
    str(holder_in(text))


@for_all(damaged_text(LISTING), st.booleans())
def test_the_caches_listing(text, hashed):
    missing([BLOB], text, algorithm="sha256" if hashed else None)
    free_bytes(text)


def listed(blob, fault, chance, *, hashed):
    """The line that `sha256sum` or `ls -ln` prints for a cached file with this fault."""
    if fault == "absent":
        return ""
    if hashed:  # The name holds only the start of the hash, so the end is what differs.
        return f"{blob.sha256[:-1] + 'f' if fault else blob.sha256}  {blob.name}\n"
    modes = {"a link": "lrwxrwxrwx", "a folder": "dr-xr-xr-x", "unreadable": "---x--x--x", "inert": "-r--r--r--"}
    mode = modes.get(fault, "-r-xr-xr-x" if blob.executable else "-r--r--r--")
    size = {"shorter": blob.size // 10, "longer": blob.size * 10}.get(fault, blob.size)
    dates = ["Jan  2 20:01", "2026-01-02 20:01"] if fault == "rewritten" else ["Sep  9  2001", "2001-09-09 01:46"]
    dates += [] if fault == "rewritten" else [""]  # Without dates, the device itself leaves a rewritten file out.
    return f"{mode} {chance.choice(['1 ', ''])}2001 {blob.size} {size:>9} {chance.choice(dates)} {blob.name}\n"


@for_all(chances, st.booleans())
def test_exactly_the_faulty_files_of_a_listing_are_missing(chance, hashed):
    faults = {}
    for _ in range(chance.randint(1, 8)):
        size, executable = chance.choice([1, 2001, 2**33]), chance.random() < 0.5
        blob = Blob(Path("tool"), chance.randbytes(31).hex() + "00", size, executable=executable)
        possible = ["absent", "shorter", "longer", "rewritten"]
        if not hashed:
            possible += ["a link", "a folder", "unreadable", *["inert"] * executable]
        faults[blob] = chance.choice([None, chance.choice(possible)])
    lines = [listed(blob, fault, chance, hashed=hashed) for blob, fault in faults.items()]
    listing = "df /dev/a 1000 400 600 40% /data\n" + "".join(chance.sample(lines, len(lines)))
    assert missing([*faults, *faults], listing, algorithm="sha256" if hashed else None) == [
        blob for blob, fault in faults.items() if fault
    ]


@for_all(chances)
def test_the_free_space_is_dfs_available_column_unless_the_size_is_zero(chance):
    size, used, available = (chance.choice([0, chance.randrange(1, 2**40)]) for _ in range(3))
    source, mount = chance.choice(["/dev/a", "map 1 2"]), chance.choice(["/", "/mnt/disk 2"])
    line = (" " * chance.randint(1, 4)).join(map(str, ["df", source, size, used, available, "40%", mount]))
    assert free_bytes(f"{line}\n{LISTING.splitlines()[0]}\n") == (available * 1024 if size else None)
    assert free_bytes(line[: chance.randrange(line.index("%"))]) is None


@for_all(damaged_text("0\n", "timeout\n"), examples=50)
def test_an_exit_status(launch, text):
    read_or_refused(lambda: launch({"status": text}).exit_status)


@for_all(damaged_document(ENVELOPE).map(json.dumps) | damaged_text(json.dumps(ENVELOPE)), examples=200)
def test_the_agents_report(launch, text):
    read_or_refused(ascend.read_launch, launch({"result.json": text}), 0)  # the common report, and an engine's part
