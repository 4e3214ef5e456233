"""From plugging a phone in to understanding a failure."""

import json
import os
import pty
import select
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager

import pytest

import orchestrator
from tests.backends.paddle.support import MODELS, RUNS, STAND_IN, given, replay
from tests.support import doubling_model, eventually, workdir_of

pytestmark = pytest.mark.slow


@contextmanager
def terminal(project, *args):
    """`orch` under a pty. Gives a function that types a line and waits for some text."""
    screen, tty = pty.openpty()
    argv, shown = [sys.executable, "-m", "orchestrator", *args], bytearray()

    def has_shown(text):
        while select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 4096))
        return text in shown.decode()

    def converse(line, expected):
        os.write(screen, line.encode())
        try:
            eventually(lambda: has_shown(expected))
        except AssertionError:
            pytest.fail(f"{expected!r} is not in {shown.decode()!r}")

    process = subprocess.Popen(argv, cwd=project.folder, stdin=tty, stdout=tty, stderr=tty, start_new_session=True)
    try:
        yield converse
        os.write(screen, b"exit\n")
        eventually(lambda: has_shown("") and process.poll() is not None)
        assert process.returncode == 0
    finally:
        process.kill()
        os.close(tty)
        os.close(screen)


def test_from_init_to_a_fixed_replay_on_a_phone(project, android):
    project.write("answer.c", "int answer(void) { return 42; }")
    project.write("tool.c", '#include <stdio.h>\nint answer(void); int main(void) { printf("got %d\\n", answer()); }')
    (project.folder / "kit").mkdir()
    for command in ("gcc -shared -fPIC answer.c -o libanswer.so", "gcc tool.c -L. -lanswer -o kit/tool"):
        subprocess.run(command.split(), cwd=project.folder, check=True)

    assert project.orch("init", "--kit", "kit").returncode == 0
    assert project.orch("init").returncode == 2
    assert project.orch("run", "--dry-run").returncode == 0
    project.write("playbook.yaml", "jobs: {tool: {command: ./tool, devices: phone, env: {MODE: fast}}}")
    failed = project.orch("run")
    assert (failed.returncode, "missing-library" in failed.stdout) == (1, True)

    doctor = project.orch("doctor", "phone", "--json")
    (broken,) = (check for check in json.loads(doctor.stdout)["devices"][0]["checks"] if check["status"] == "failed")
    assert (doctor.returncode, broken["name"]) == (1, "kit")
    assert "libanswer.so" in broken["detail"]

    with terminal(project, "shell") as converse:
        converse("", "Run it with")
        converse('test -t 0 && echo "mode=$MODE"\n', "mode=fast")
        converse("./tool\n", "libanswer.so")

    (project.folder / "kit/tool").unlink()
    assert project.orch("replay", "latest", "tool").returncode == 1
    fixed = project.orch("replay", "latest", "tool", "--file", "libanswer.so")
    assert (fixed.returncode, fixed.stdout) == (0, "got 42\n")
    assert list((workdir_of(android) / "jobs").iterdir()) == []


@pytest.mark.parametrize("where", ["local", "openssh", "dropbear"])
def test_a_shell_opens_over_each_transport(project, start_device, where):
    project.write("data.txt", "from the store")
    entry = {"url": "local://"} if where == "local" else start_device(where).entry
    project.ok({"command": "true", "files": "data.txt"}, {"d": entry})
    project.write("data.txt", "edited since")
    with terminal(project, "shell", "latest", "job") as converse:
        converse("", "Run it with")
        converse("test -t 0 && cat data.txt\n", "from the store")


def test_a_replay_streams_on_another_device_and_ctrl_c_stops_it(project, dropbear, openssh):
    devices = {"first": dropbear.entry, "other": openssh.entry}
    project.run({"job": {"command": "echo started; ${NAP:-true}", "devices": "first"}}, devices)
    with project.start("replay", "latest", "job", "--device", "other", "--env", "NAP=sleep 301") as process:
        assert process.stdout.readline() == "started\n"
        eventually(lambda: "sleep 301" in openssh.processes())
        process.terminate()
    eventually(lambda: "sleep 301" not in openssh.processes())


def test_a_replay_that_hangs_blames_the_job_and_not_the_link(project, android):
    project.run({"job": {"command": "${NAP:-true}", "timeout": 2}}, android)
    done = project.orch("replay", "--env", "NAP=sleep 302")
    assert (done.returncode, "still running at its timeout of 2 s" in done.stderr) == (1, True)
    eventually(lambda: "sleep 302" not in android.processes())


def test_a_benchmark_made_without_an_inventory_replays_and_verbose_shows_commands(project):
    orchestrator.bench(doubling_model(project.folder / "m.onnx"), device="local://", launches=1)
    done = project.orch("replay", "-v")
    assert (done.returncode, "samples_ms" in done.stdout) == (0, True)
    assert " ms, status 0: sh -s facts" in done.stderr


def test_a_replay_heeds_the_inventory_that_it_is_given(project):
    project.run({"job": {"command": "pwd"}})
    project.write("inventory/other.yaml", {"devices": {"here": {"url": "local://", "workdir": "elsewhere"}}})
    assert "/elsewhere/" in project.orch("replay", "--inventory", "other.yaml").stdout
    assert "othr.yaml does not exist" in project.orch("replay", "--inventory", "othr.yaml").stderr


def test_an_ambiguous_job_lists_the_choices(project):
    project.run({"job": {"command": "echo $ORCH_OPT_N", "matrix": {"n": [1, 2]}}})
    assert "'job n=1' on here; 'job n=2' on here" in project.orch("replay", "latest", "job").stderr
    assert project.orch("replay", "latest", "job n=2").stdout == "2\n"
    assert "Did you mean 'here'?" in project.orch("replay", "latest", "job n=2", "--from", "hare").stderr
    assert "bug.tar.gz" in project.orch("replay", "latest", "job n=2", "--export", "bug.zip").stderr


def test_without_an_inventory_a_phone_goes_by_the_name_that_is_listed(project, android):
    serial = android.url.removeprefix("adb://")
    assert serial in project.orch("devices").stdout
    assert f"{android.url} answers" in project.orch("doctor", serial).stdout
    planned = project.orch(
        "bench", MODELS / "tiny", "--device", serial, "--kit", STAND_IN.parent, "--dry-run", "--json"
    )
    assert json.loads(planned.stdout)["plan"][0]["device"] == serial


def reproduce_with_adb(project, lab, android):
    subprocess.run(["tar", "xf", "job.tar.gz"], cwd=project.folder, check=True)
    argv = ["sh", project.folder / "orch-job/reproduce.sh", "adb", "-s", android.url.removeprefix("adb://")]
    adb = project.write("bin/adb", f'#!/bin/sh\nexec {lab.packages.program("adb")} "$@"', 0o755)
    env = {**os.environ, **lab.packages.env, "PATH": f"{adb.parent}:{os.environ['PATH']}"}
    return subprocess.run(argv, env=env, capture_output=True, text=True, stdin=subprocess.DEVNULL)


def test_an_export_runs_with_plain_adb_and_holds_no_secrets(project, lab, android, openssh):
    job = {"model": MODELS / "tiny", "env": {"API_TOKEN": "hunter2", "MIRROR": "https://me:hunter2@example.org"}}
    replay(project, openssh, "ok_nb", job)
    said = project.orch("replay", "--export", "job.tar.gz").stdout
    assert "on the device and run: sh orch-job/reproduce.sh\n" in said
    assert "API_TOKEN, MIRROR" in said
    with tarfile.open(project.folder / "job.tar.gz") as archive:
        everything = b"".join(archive.extractfile(member).read() for member in archive if member.isfile())
    for private in ("hunter2", "127.0.0.1", str(project.folder), sys.executable):
        assert private.encode() not in everything

    done = reproduce_with_adb(project, lab, android)
    assert (done.returncode, done.stdout) == (0, (RUNS / "ok_nb.out").read_text()), done.stderr


def test_an_export_replaces_only_an_earlier_export_on_the_phone(project, lab, android):
    project.ok({"command": "true"}, android)
    project.orch("replay", "--export", "job.tar.gz")
    assert [reproduce_with_adb(project, lab, android).returncode for _ in range(2)] == [0, 0]
    shutil.rmtree(android.home / "orch-reproduce")
    (android.home / "orch-reproduce/mine").mkdir(parents=True)
    assert "is in the way" in reproduce_with_adb(project, lab, android).stderr
    assert (android.home / "orch-reproduce/mine").exists()


def test_an_export_keeps_empty_folders(project, lab, android):
    (project.folder / "bundle/out").mkdir(parents=True)
    project.ok({"command": "echo 1 >bundle/out/x", "files": "bundle"}, android)
    assert "reproduce.sh adb" in project.orch("replay", "--export", "job.tar.gz").stdout
    assert reproduce_with_adb(project, lab, android).returncode == 0


def test_a_pasted_command_line_works_as_it_is(project, android):
    (project.folder / "kit").mkdir()
    wrapper = STAND_IN.read_text().replace('exit "${STATUS:-0}"', "cp given-flags result.txt")
    project.write("kit/benchmark_bin", wrapper, 0o755)
    shutil.copy(RUNS / "ok_nb.out", project.folder / "kit")
    shutil.copytree(MODELS / "tiny", project.folder / "tiny")
    line = """REPLAY=ok_nb ./benchmark_bin
        --model_file=/data/local/tmp/tiny/inference.pdmodel --param_file tiny/inference.pdiparams
        --input_shape=1,3,8,8 -warmup=3 --backend=x86 --show_output_elem --result_path=/data/local/tmp/result.txt"""
    done = project.orch("bench", "--kit", "kit", "--no-check", "--launches", "1", "--", *line.split())
    assert done.returncode == 0, done.stdout + done.stderr
    (result,) = orchestrator.load_run().results
    shutil.copy(f"{result.artifacts}/result.txt", f"{result.artifacts}/given-flags")
    assert result.facts.os == "android"
    assert given(result, "flags").items() >= {"warmup": "3", "show_output_elem": "true", "backend": "x86"}.items()


def test_a_data_file_may_have_an_equals_sign_in_its_path(project):
    doubling_model(project.folder / "m.onnx")
    project.write("lr=0.1/x.txt", "1 2 3 4")
    for data in ("lr=0.1/x.txt", "x=lr=0.1/x.txt"):
        assert project.orch("bench", "m.onnx", "-d", "local://", "--data", data, "--dry-run").returncode == 0


def test_bench_prints_the_slowest_layers(project):
    doubling_model(project.folder / "m.onnx")
    assert "the 1 slowest of 1 layers" in project.orch("bench", "m.onnx", "--profile", "--launches", "1").stdout


def test_the_first_layer_that_diverges_is_found(project):
    table = (RUNS / "precision_nb.err").read_text()
    copy = "io_copy:opencl/any/any extra_1:opencl/any/any {1,8,8,8} 5.0 5.0 5.0\npool2d:"
    project.write("other.err", table.replace("-0.456573", "-0.9").replace("pool2d:", copy))
    project.write("other.out", (RUNS / "precision_nb.out").read_text())
    replay(project, None, "precision_nb", {"model": MODELS / "tiny"})
    first = orchestrator.load_run().run_id
    replay(project, None, "other", {"model": MODELS / "tiny", "files": "other.*"})
    assert "first diverge at layer 6 of 8: matmul_v2" in project.orch("diverge", first, "latest/job/device").stdout
    assert "agree" in project.orch("diverge", first, first).stdout
