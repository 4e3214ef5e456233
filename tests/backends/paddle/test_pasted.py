"""Lines for `benchmark_bin`, in the forms that its users have them."""

import shlex
import shutil
from pathlib import Path

import pytest

import orchestrator
from orchestrator.runtimes.command_line import job_from
from tests.backends.paddle.support import ARM_PHONE, MODELS, NB, RUNS, STAND_IN, TINY_OF_ONES, given, replay
from tests.support import output_of

RUN = "./benchmark_bin --threads=2"
LINES = {
    RUN: (None, {}),
    f"GLOG_v=4 /tmp/bin/{RUN}": (None, {"GLOG_v": "4"}),
    f"adb shell 'A=1 {RUN}'": (None, {"A": "1"}),
    f'adb -s R58M shell -t "cd /data/local/tmp;\nchmod +x benchmark_bin && {RUN}"': ("adb://R58M", {}),
    f"ANDROID_SERIAL=R58M adb shell env A=1 {RUN}": ("adb://R58M", {"A": "1"}),
    f'adb shell "cd /x;export LD_LIBRARY_PATH=.:$LD_LIBRARY_PATH;\n{RUN}"': (None, {"LD_LIBRARY_PATH": "."}),
    f"ssh -p 2222 pi@board 'T=/sdk; export A=$T/a B=\"b c\"; {RUN}'":
        ("ssh://pi@board:2222", {"A": "/sdk/a", "B": "b c"}),
    f"ssh board -l pi {RUN}": ("ssh://pi@board", {}),
    "adb shell './benchmark_bin \\\n --threads \\\n 2'": (None, {}),
    "adb shell './benchmark_bin\n --threads=2;'": (None, {}),
    "adb shell './benchmark_bin \\ \n --threads=2'": (None, {}),
    "adb shell './benchmark_bin \\ --threads=2'": (None, {}),
    f'adb shell "cd /x;" {RUN}': (None, {}),
    f'ssh board "export A=1 &&" {RUN}': ("ssh://board", {"A": "1"}),
    f"adb shell cd /x\\; {RUN}": (None, {}),
    f"adb shell \"export A='B=1;C=2;'; {RUN}\"": (None, {"A": "B=1;C=2;"}),
    "adb shell ./benchmark_bin --threads=\"'2'\"": (None, {}),
    f"adb shell 'LD_LIBRARY_PATH=$(pwd)/lib {RUN}'": (None, {"LD_LIBRARY_PATH": "./lib"}),
    f"adb shell 'export LD_LIBRARY_PATH=`pwd`; {RUN}'": (None, {"LD_LIBRARY_PATH": "."}),
}  # fmt: skip


@pytest.mark.parametrize("as_given", [str, shlex.split], ids=["text", "words"])
@pytest.mark.parametrize("line", LINES)
def test_a_line_gives_its_flags_device_and_variables(line, as_given):
    job, device = job_from(as_given(line), None)
    assert (job["options"], (device, job.get("env", {}))) == ({"threads": "2"}, LINES[line])


def test_a_whole_session_may_be_one_word(project, monkeypatch):
    shutil.copytree(MODELS / "tiny_dir", Path.home() / "bench/net")
    monkeypatch.setenv("LD_LIBRARY_PATH", "/host/lib")
    session = """ssh me@board
        cd ~/bench
        # It's the libraries' folder.
        export LD_LIBRARY_PATH=$PWD/lib:/host/lib
        ./benchmark_bin --uncombined_model_dir=./net \\
          --nnadapter_context_properties=A=1;B=2"""
    job, device = job_from([session], None)
    options = {"uncombined_model_dir": str(Path.home() / "bench/net"), "nnadapter_context_properties": "A=1;B=2"}
    assert (device, job["env"], job["options"]) == ("ssh://me@board", {"LD_LIBRARY_PATH": "./lib"}, options)


def test_a_list_may_follow_its_flag_after_a_space():
    job, _ = job_from(["./benchmark_bin --nnadapter_context_properties A=1;B=2 --threads 2"], None)
    assert job["options"] == {"nnadapter_context_properties": "A=1;B=2", "threads": "2"}


@pytest.mark.parametrize("line", [[RUN], RUN.split(), ["adb", "shell", f"cd /x; {RUN}"], ["--threads=2"]])
def test_a_model_may_come_before_the_line(line):
    job, _ = job_from(["my nets/a.nb", *line], None)
    assert (job["model"], job["options"]) == ("my nets/a.nb", {"threads": "2"})


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (f"taskset f0 {RUN}", "'taskset f0' cannot come before"),
        (f"sudo {RUN}", "'sudo' cannot come before"),
        (f"touch ran; {RUN}", "'touch ran' cannot come before"),
        (f"{RUN} && touch ran", "'touch ran' cannot come after"),
        (f"{RUN} >ran", "cannot hold '>'"),
        (f"export A='$(touch ran)'; {RUN}", "depends on the device's shell"),
        (f"adb push x /data; adb shell {RUN}", "'adb push'"),
        (f"ssh -oProxyCommand=x board {RUN}", "'ssh -oProxyCommand=x'"),
        (f"adb shell '{RUN}", "its ' is not closed"),
        ("chmod +x benchmark_bin", "never runs benchmark_bin"),
        pytest.param("env " * 3000 + RUN, "nested too deeply", id="deep"),
        pytest.param("A=a; " + "A=$A$A; " * 20 + RUN, "over 131,072 characters", id="doubling"),
        pytest.param(f"SUBGRAPH_PARTITION_CONFIG_FILE={'x' * 300} {RUN}", "model", id="long name"),
    ],
)
def test_what_cannot_be_followed_is_refused_and_nothing_is_run(project, monkeypatch, line, problem):
    monkeypatch.chdir(project.folder)
    with pytest.raises(orchestrator.InputError, match=problem):
        orchestrator.bench(command_line=line, device="local://")
    assert not (project.folder / "ran").exists()


def test_the_lines_device_is_found_in_the_inventory_and_an_explicit_one_wins():
    line = f"adb -s B2 shell ./benchmark_bin --optimized_model_file={NB}/tiny.nb"
    inventory = {"devices": {"one": {"url": "adb://A1"}, "two": {"url": "adb://B2"}}}

    def devices(**flags):
        return [job["device"] for job in orchestrator.bench(command_line=line, dry_run=True, **flags)]

    assert (devices(), devices(inventory=inventory)) == (["B2"], ["two"])
    assert (devices(device="local://"), devices(inventory=inventory, device="one")) == (["this-machine"], ["one"])


def test_a_line_of_the_guides_form_runs_on_the_phone_that_it_names(project, start_device):
    start_device("android")
    phone = start_device("android", props=ARM_PHONE)
    shutil.copytree(MODELS / "conv", project.folder / "kit/ConvNet")
    project.write(
        "kit/benchmark_bin", STAND_IN.read_text().replace('exit "${STATUS:-0}"', "cp given-* .orch/out"), 0o755
    )
    for name in ("libnnadapter.so", "libhuawei_kirin_npu.so"):
        project.write(f"kit/{name}", "library")
    shutil.copy(RUNS / "nn_ok.out", project.folder / "kit")
    project.write("cpu.txt", "relu")
    line = """cd /data/local/tmp/benchmark;
        export LD_LIBRARY_PATH=.: REPLAY=nn_ok SUBGRAPH_PARTITION_CONFIG_FILE=/data/local/tmp/cpu.txt;
        ./benchmark_bin   --model_file=ConvNet/inference.pdmodel   --param_file=ConvNet/inference.pdiparams \\
          --input_shape=1,3,16,16 --backend=nnadapter,arm --nnadapter_device_names=huawei_kirin_npu"""
    adb = ["adb", "-s", phone.url.removeprefix("adb://"), "shell"]
    done = project.orch("bench", "--kit", "kit", "--no-check", "--launches", "1", "--", *adb, line)
    assert done.returncode == 0, done.stdout + done.stderr
    (result,) = orchestrator.load_run().results
    assert (result.job, result.facts.abi, result.verdict.placement) == ("ConvNet", "arm64-v8a", "accelerator")
    result.artifacts += "/launch-1"
    assert given(result, "flags")["input_shape"] == "1,3,16,16"
    assert Path(result.artifacts, "given-partition").read_text() == "relu"


@pytest.mark.parametrize("shape", ["1,5,8,8", "3,64"])
def test_other_channels_or_another_rank_are_still_refused(shape):
    with pytest.raises(orchestrator.InputError, match="the model takes"):
        orchestrator.bench(MODELS / "tiny", command_line=f"--input_shape={shape}", device="local://", dry_run=True)


@pytest.mark.toolchain
def test_a_line_computes_what_it_would_by_itself(project, toolchain):
    toolchain("paddle"), toolchain("paddlelite")

    def output(shape):
        line = f"./benchmark_bin --uncombined_model_dir={MODELS}/tiny_dir --input_shape={shape} --backend=x86"
        (result,) = orchestrator.bench(command_line=line, device="local://", launches=1).results
        assert result.verdict.accuracy == "match", result.error
        return output_of(result)

    assert output("1,3,8,8").tolist() == [pytest.approx(TINY_OF_ONES, abs=1e-5)]
    assert output("2,3,16,16").shape == (2, 4)


@pytest.mark.slow
def test_a_lines_inputs_are_ones_unless_it_names_files(project):
    def inputs(*flags):
        job, _ = job_from([str(NB / "two.nb"), "--input_shape=1,4:2,3", *flags], None)
        result = replay(project, None, "ok_nb", job)
        return Path(result.artifacts, "given-input").read_text().split()

    assert inputs() == ["1"] * 4
    files = project.write("a.txt", "1 2 3 4"), project.write("b.txt", "0 " * 6)
    assert inputs("--input_data_path={}:{}".format(*files)) == ["1", "2", "3", "4"]
