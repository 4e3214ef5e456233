"""Real environments, on devices that have no Python. The tests have no network, so the host's cache must be enough."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import orchestrator
from orchestrator import registry
from tests.support import doubling_model, matmul_model

QUICK = {"launches": 1, "warmup": 0, "repeats": 1}
PINNED = registry.device_packages()["onnxruntime"].wheels[0].partition("==")[2]


@pytest.fixture
def job(project):
    return {"model": doubling_model(project.folder / "net.onnx"), **QUICK}


def bench_mobilenet(project, device, *flags):
    project.describe({"unused": {"command": "true"}}, device)
    done = project.orch("bench", "builtin:mobilenet_v1", "-i", "lab.yaml", "--json", *flags)
    (result,) = json.loads(done.stdout)["results"]
    assert (result["error"], result["facts"]["python"]) == (None, None)
    assert (result["status"], result["verdict"]["accuracy"], result["environment"]) == ("ok", "match", "provisioned")
    return result


@pytest.mark.parametrize("kind", ["android", "dropbear"])
def test_a_bare_device_gives_a_checked_number_in_one_command(project, provisioned, start_device, kind):
    device = start_device(kind)
    assert bench_mobilenet(project, device)["versions"]["onnxruntime"] == PINNED
    assert bench_mobilenet(project, device, "--launches=1")["bytes_pushed"] == 0


@pytest.mark.parametrize(("board", "version"), [("aarch64", PINNED), ("armv7", "1.21")])
def test_a_bare_arm_board_does_too(project, provisioned, start_arm, board, version):
    """The model is small, because MobileNet takes over a minute in the emulator."""
    result = project.ok({"model": matmul_model(project.folder / "net.onnx", 1), **QUICK}, start_arm(board))
    assert (result.facts.python, result.environment, result.verdict.accuracy) == (None, "provisioned", "match")
    assert result.versions["onnxruntime"] == version


def test_it_runs_on_each_dialect(project, provisioned, job, any_dialect):
    assert project.ok(job, any_dialect).verdict.accuracy == "match"


def test_no_environment_is_over_its_limit_or_unlike_the_size_that_its_backend_states(provisioned):
    archives = list(provisioned.glob("*/environment.tar"))
    assert len(archives) == 4
    for archive in archives:
        with tarfile.open(archive) as members:
            size = sum(member.size for member in members)
        runtime, _, platform = archive.parent.name.rpartition("-")[0].partition("-")
        assert size / 1e6 == pytest.approx(registry.device_packages()[runtime].platforms[platform], rel=0.03)
        assert size <= 130e6
        assert b"/environments/" not in archive.read_bytes(), "the host's paths would make each user's copy differ"


def test_the_devices_variables_do_not_reach_into_the_environment(project, provisioned, job, dropbear):
    project.write("shadow/numpy.py", "raise ImportError")
    env = {"PYTHONPATH": "shadow", "PYTHONHOME": "/nowhere", "LD_LIBRARY_PATH": "/usr/lib/x86_64-linux-gnu"}
    entry = {**dropbear.entry, "workdir": "my 'work' dir"}
    assert project.ok({**job, "files": "shadow", "env": env}, {"board": entry}).environment == "provisioned"


def test_the_devices_own_runtime_wins_unless_it_says_always(project, provisioned, job, openssh, python37):
    entry = {**openssh.entry, "python": python37}
    own = project.ok(job, {"board": entry})
    brought = project.ok(job, {"board": {**entry, "provision": "always"}})
    assert (own.environment, brought.environment, brought.versions["onnxruntime"]) == ("device", "provisioned", PINNED)
    (difference,) = orchestrator.compare(orchestrator.list_runs()[1], "latest").differences
    assert "environment: device -> provisioned" in difference.changed
    assert f"onnxruntime: {own.versions['onnxruntime']} -> {PINNED}" in difference.changed


def test_a_python_that_lacks_the_runtime_is_passed_over(project, provisioned, job):
    bare = project.write("python", f'#!/bin/sh\nexec {sys.executable} -I -S "$@"\n', 0o755)
    entry = {"url": "local://", "python": str(project.folder / bare)}
    assert project.ok(job, {"here": entry}).environment == "provisioned"
    assert project.result(job, {"here": {**entry, "provision": "never"}}).error.code == "missing-library"


def test_a_command_has_no_environment_and_is_sent_none(project, provisioned, android):
    result = project.ok({"command": "true"}, {"phone": {**android.entry, "provision": "always"}})
    assert (result.environment, result.bytes_pushed) == (None, 0)


@pytest.mark.parametrize(
    ("options", "entry", "keys", "said"),
    [
        ({}, {"provision": "never"}, {}, "portable_python"),
        ({"disk": 95_000_000}, {}, {}, "has room for 95 MB"),
        (
            {"files": {"/system/bin/uname": b"#!/system/bin/sh\necho Linux 3.0.8 x86_64"}},
            {},
            {},
            "older than Linux 3.2",
        ),
        ({"files": {"/system/bin/uname": b"#!/system/bin/sh\necho Linux 5.4 mips"}}, {}, {}, "android on mips"),
        ({}, {"workdir": "/proc/orch"}, {}, "/proc is mounted noexec"),
        ({}, {}, {"options": {"providers": "nnapi"}}, "NnapiExecutionProvider needs a kit with an onnxruntime_perf"),
        ({}, {"provision": "always"}, {"options": {"providers": "qnn,cpu"}}, "runs on the CPU only"),
    ],
)
def test_what_cannot_be_done_is_skipped_with_its_cause(
    project, provisioned, job, start_device, options, entry, keys, said
):
    result = project.result({**job, **keys}, {"phone": {**start_device("android", **options).entry, **entry}})
    assert (result.status, result.error.code, result.bytes_pushed) == ("skipped", "not-applicable", 0)
    assert said in result.error.fix


def test_offline_each_job_is_skipped_with_the_command_to_run_and_only_one_tries(project, job, android, caplog):
    for result in project.run({"a": job, "b": job}, android):
        assert result.status == "skipped"
        assert "`orch provision --platform linux-x86_64 --runtime onnxruntime` while online" in result.error.fix
    assert caplog.text.count("MB to fetch, once: Python") == 1


def test_provision_pushes_so_that_the_first_job_need_not(project, provisioned, job, android):
    project.describe({"job": job}, {"phone": {**android.entry, "setup": "exit 1"}})
    first, again = (json.loads(project.orch("provision", "phone", "--json").stdout)["environments"] for _ in range(2))
    assert [(one["runtime"], one["platform"], one["error"]) for one in first] == [("onnxruntime", "linux-x86_64", None)]
    assert (first[0]["bytes_pushed"] > 80e6, again[0]["bytes_pushed"]) == (True, 0)
    assert project.ok(job, android).bytes_pushed < 1e6


def test_doctor_and_a_dry_run_say_what_would_be_brought(project, provisioned, job, android):
    project.describe({"job": job}, android)
    assert "onnxruntime for linux-x86_64, in this host's cache" in " ".join(project.orch("doctor").stdout.split())
    assert "linux-aarch64, in this host's cache" in project.orch("run", "--dry-run").stdout
    project.orch("clean")
    assert not provisioned.exists()
    assert "linux-aarch64, about" in project.orch("run", "--dry-run").stdout


def test_a_job_is_replayed_and_exported_from_the_store_alone(project, provisioned, job, android):
    project.ok(job, android)
    shutil.rmtree(provisioned)
    assert project.orch("replay", "latest", "job").returncode == 0
    assert project.orch("replay", "latest", "job", "--export", "bug.tar.gz").returncode == 0
    reproduce = ["sh", "-c", "tar -xf bug.tar.gz && sh */reproduce.sh"]
    assert subprocess.run(reproduce, cwd=project.folder, env={"PATH": "/usr/bin:/bin"}).returncode == 0
    (report,) = project.folder.glob("*/**/.orch/out/result.json")
    assert json.loads(report.read_text())["versions"]["onnxruntime"] == PINNED


def test_the_store_keeps_an_environment_once_and_until_its_last_run_goes(project, provisioned, job, android):
    def environments():
        return [file for file in Path(os.environ["ORCH_STORE"]).glob("files/*") if file.stat().st_size > 50e6]

    project.run({"a": job, "b": job}, android)
    project.ok(job, android)
    (kept,) = environments()
    assert (project.orch("clean", "--keep", "1").returncode, environments()) == (0, [kept])
    assert (project.orch("clean", "--keep", "0").returncode, environments()) == (0, [])


def test_a_replay_on_a_device_of_another_kind_gets_an_environment_for_it(project, provisioned, job, android, start_arm):
    devices = {"here": "local://", "phone": android.entry, "board": start_arm("aarch64").entry}
    project.run({"own": {**job, "devices": "here"}, "brought": {**job, "devices": "phone"}}, devices)
    for name, device in {"own": "phone", "brought": "board"}.items():
        done = project.orch("replay", "latest", name, "--device", device)
        assert done.returncode == 0, done.stderr
    project.run({"gpu": {**job, "devices": "here", "options": {"providers": "cuda"}}}, devices)
    assert "status 127" in project.orch("replay", "latest", "gpu", "--device", "phone").stderr, "it has no Python"


def test_a_model_that_does_not_fit_beside_the_environment_fails(project, provisioned, job, start_device):
    with project.write("large", b"").open("wb") as file:
        file.truncate(60_000_000)
    result = project.result({**job, "files": "large"}, start_device("android", disk=130_000_000))
    assert (result.status, result.error.code) == ("failed", "no-space")


def test_a_runtime_that_setup_installs_is_the_devices_own(project, provisioned, job):
    flag = project.folder / "installed"
    script = f'#!/bin/sh\n[ -e {flag} ] && exec {sys.executable} "$@"\nexec {sys.executable} -I -S "$@"\n'
    entry = {"url": "local://", "python": project.write("python", script, 0o755), "setup": f"touch {flag}"}
    assert project.ok(job, {"here": entry}).environment == "device"


def test_a_folder_with_the_runtimes_name_is_not_the_runtime(project, provisioned, job, monkeypatch):
    python = project.write("python", f'#!/bin/sh\nexec {sys.executable} -S "$@"\n', 0o755)
    for home in (project.folder, Path.home()):
        (home / "onnxruntime").mkdir()
    monkeypatch.chdir(project.folder)
    assert project.ok(job, {"here": {"url": "local://", "python": python}}).environment == "provisioned"
