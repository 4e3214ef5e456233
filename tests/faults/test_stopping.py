"""`orch` stops when it is told to, and for nothing else."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import orchestrator
from tests.support import eventually

pytestmark = pytest.mark.slow

# The kernel may give a process's signal to any of its threads. This one makes sure of a thread that is not the main.
FROM_ANOTHER_THREAD = """
import os, signal, sys, threading, time

def signal_this_thread():
    while not os.path.exists("started"):
        time.sleep(0.02)
    time.sleep(0.3)
    signal.pthread_kill(threading.get_ident(), signal.{name})

threading.Thread(target=signal_this_thread, daemon=True).start()
"""
COMMAND = "from orchestrator.__main__ import main; main()"
IN_THE_BLOCK = """
import os, signal, time
from orchestrator.cli.signals import interrupt_on_signals

def stop():
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(0.01)

class Finalized:
    def __del__(self):
        stop()

with interrupt_on_signals():
    try:
        {what}
        time.sleep(100)
    finally:
        stop()
        print("tidied up")
"""


def python(project, code, *args):
    argv = [sys.executable, "-c", code, *args]
    return subprocess.run(argv, cwd=project.folder, capture_output=True, text=True, timeout=60)


def in_shell(project, line, *args):
    """`line` runs orch as "$@". Its streams are buffered, as a user's are, so a failed write lingers until exit."""
    argv = ["sh", "-c", f"unset PYTHONUNBUFFERED; {line}", "sh", *project.argv(*args)]
    return subprocess.run(argv, cwd=project.folder, capture_output=True, text=True, timeout=200)


@pytest.fixture
def endless(project):
    """A playbook whose one job runs until it is stopped. Gives a function that says whether it still runs."""
    project.describe({"job": {"command": f"echo $$ >{project.folder}/started; exec sleep 100"}})
    return lambda: Path("/proc", (project.folder / "started").read_text().strip()).exists()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_that_reaches_another_thread_stops_the_sweep(project, endless, name):
    done = python(project, FROM_ANOTHER_THREAD.format(name=name) + COMMAND, "run", "--json")
    assert (done.returncode, json.loads(done.stdout)["state"], endless()) == (130, "interrupted", False)


def test_it_also_stops_a_sweep_that_python_started(project, endless):
    done = python(project, FROM_ANOTHER_THREAD.format(name="SIGINT") + "import orchestrator; orchestrator.run()")
    assert "Interrupted" in done.stderr
    assert (orchestrator.load_run("latest").state, endless()) == ("interrupted", False)


def test_it_also_stops_a_replay(project):
    project.ok({"command": f'[ -z "$HANG" ] || {{ : >{project.folder}/started; sleep 100; }}'})
    done = python(project, FROM_ANOTHER_THREAD.format(name="SIGTERM") + COMMAND, "replay", "--env", "HANG=1")
    assert (done.returncode, "Traceback" in done.stderr) == (130, False)


@pytest.mark.parametrize("what", ["Finalized()", "import forgiving", "stop()"])
def test_a_signal_is_never_dropped_and_its_echo_does_not_cut_the_tidying_short(project, what):
    project.write("forgiving.py", "from __main__ import stop\ntry:\n    stop()\nexcept BaseException:\n    pass")
    done = python(project, "import orchestrator.cli.signals as s; s._ECHO_S = 30" + IN_THE_BLOCK.format(what=what))
    assert (done.returncode, done.stdout, done.stderr) == (130, "tidied up\n", "")


@pytest.mark.parametrize("module", ["typer", "pydantic"])
def test_ctrl_c_during_start_up_leaves_quietly(project, endless, module):
    interrupt = f"event == 'import' and args[0] == {module!r} and os.kill(os.getpid(), signal.SIGINT)"
    done = python(
        project, f"import os, signal, sys; sys.addaudithook(lambda event, args: {interrupt}); {COMMAND}", "run"
    )
    assert (done.returncode, "Traceback" in done.stderr) == (130, False)


def test_a_hangup_under_nohup_stops_nothing(project):
    project.describe({"job": {"command": f"kill -HUP $(cat {project.folder}/pid); sleep 0.3"}})
    assert in_shell(project, 'echo $$ >pid; exec nohup "$@"', "run").returncode == 0


def test_a_second_ctrl_c_stops_waiting_for_the_teardown(project, sweep):
    teardown = f": >{project.folder}/tearing; until [ -e {project.folder}/go ]; do sleep 0.05; done"
    job = {"command": f": >{project.folder}/started; sleep 100"}
    project.describe({"job": job}, {"here": {"url": "local://", "teardown": [teardown]}})
    run = sweep().until((project.folder / "started").exists)
    try:
        run.process.send_signal(signal.SIGINT)
        run.until((project.folder / "tearing").exists)
        run.until_it_says("press Ctrl-C to stop waiting")
        run.process.send_signal(signal.SIGINT)
        eventually(lambda: run.ended, 15)
    finally:
        project.write("go", "")
    assert run.results(130) == []


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-", "2>&9"])
def test_progress_that_cannot_be_written_costs_nothing(project, redirection):
    project.describe({"a": {"command": "true"}, "b": {"command": "true"}})
    closed_pipe = "mkfifo pipe; exec 8<>pipe 9>pipe 8<&-"
    done = in_shell(project, f'{closed_pipe}; "$@" {redirection}', "run", "--json", "--verbose")
    assert (done.returncode, [one["status"] for one in json.loads(done.stdout)["results"]]) == (0, ["ok", "ok"])


def test_a_reader_that_leaves_does_not_change_the_status(project):
    project.describe({"job": {"command": "true"}})
    assert in_shell(project, 'mkfifo pipe; exec 8<>pipe >pipe 2>&1 8<&-; "$@"', "run").returncode == 0


def test_bad_input_keeps_its_status_when_nothing_can_be_said(project):
    assert in_shell(project, '"$@" 2>/dev/full >/dev/full', "run", "absent.yaml", "--json").returncode == 2


def test_output_that_cannot_be_written_is_a_plain_error(project):
    done = in_shell(project, '"$@" >/dev/full', "runs", "--json")
    assert (done.returncode, done.stderr.splitlines()[0]) == (1, "error: [Errno 28] No space left on device")


def local_devices(project, count):
    return {f"d{n}": {"url": "local://", "workdir": project.folder / f"d{n}", "tags": ["all"]} for n in range(count)}


def test_the_soft_limit_of_open_files_is_raised_so_that_no_device_is_held_back(project):
    project.describe({"job": {"command": "true"}}, local_devices(project, 16))
    done = in_shell(project, 'ulimit -Sn 40; "$@"', "run")
    assert (done.returncode, "at a time" in done.stderr) == (0, False), done.stdout + done.stderr


@pytest.mark.parametrize("args", [["run"], ["exec", "true"]], ids=" ".join)
def test_devices_take_turns_under_a_hard_limit_of_open_files(project, args):
    project.describe({"job": {"command": "true"}}, local_devices(project, 24))
    done = in_shell(project, 'ulimit -n 72; "$@"', args[0], "--json", *args[1:])
    assert (done.returncode, len(json.loads(done.stdout)["results"])) == (0, 24), done.stdout + done.stderr
    assert ("take turns" in done.stderr) == (args == ["run"])


def test_a_resumed_pool_ends_when_its_devices_take_turns(project, sweep):
    hold = f": >{project.folder}/started; until [ -e {project.folder}/go ]; do sleep 0.05; done"
    devices = local_devices(project, 2)
    # The first device is out of use until the resume, so the job is on the one whose turn comes last.
    devices["d0"]["setup"] = [f"test -e {project.folder}/go"]
    project.describe({"shared": {"command": hold, "pool": "all"}}, devices)
    sweep().until((project.folder / "started").exists).kill()
    project.write("go", "")
    done = in_shell(project, 'ulimit -n 48; "$@"', "run", "--resume", "latest")
    assert (done.returncode, "1 at a time" in done.stderr) == (0, True), done.stdout + done.stderr
