"""`orch exec`."""

import signal

import pytest

import orchestrator
from tests.faults.support import held, leases_on, let_go, started
from tests.support import eventually
from tests.upkeep.support import diary, executed, note, with_keys


def test_each_device_answers_under_its_name_and_one_failure_fails_the_command(project, android, dropbear, openssh):
    openssh.stop()
    project.describe({}, {"phone": android.entry, "board": dropbear.entry, "off": openssh.entry})
    line = "echo out; echo err >&2; [ -x /system/bin/getprop ] || exit 7"
    phone, board, off = executed(project, "--", line, status=1)
    assert phone == {"device": "phone", "exit_status": 0, "stdout": "out\n", "stderr": "err\n", "error": None}
    assert (board["exit_status"], off["exit_status"], off["error"]["code"]) == (7, None, "unreachable")
    done = project.orch("exec", "-d", "phone", "-d", "b*", "--", line)
    assert (done.returncode, done.stdout) == (1, "phone: ok\n  out\n  err\nboard: exit status 7\n  out\n  err\n")
    assert leases_on(android) == leases_on(dropbear) == []


def test_several_words_stay_words(project, any_device):
    project.describe({}, any_device)
    words = ["$HOME", "a  b", "'; exit 3", "*", "--json"]
    (result,) = executed(project, "--", "sh", "-c", 'for word; do echo "$word"; done', "sh", *words)
    assert result["stdout"].splitlines() == words


@pytest.mark.slow
def test_options_after_the_commands_first_word_are_the_commands(project):
    (result,) = executed(project, "-d", "local://", "echo", "one", "-v", "-h", "-d", "two")
    assert result["stdout"] == "one -v -h -d two\n"


def test_devices_run_at_once(openssh):
    shared = openssh.home / "shared"
    meet = f"mkdir -p {shared}; mktemp -p {shared}; until [ $(ls {shared} | wc -l) = 2 ]; do sleep 0.1; done"
    results = orchestrator.execute(meet, inventory={"devices": {"a": "local://", "b": openssh.entry}}, timeout=20)
    assert [one.exit_status for one in results] == [0, 0]


def test_it_waits_for_a_sweeps_lease_and_runs_no_setup(project, dropbear, sweep):
    project.describe({"job": held("job")}, with_keys(dropbear, setup=note(dropbear, "setup")))
    running = sweep().until(lambda: started(dropbear))
    (result,) = executed(project, "--wait", "0", "--", note(dropbear, "early"), status=1)
    assert result["error"]["code"] == "busy"
    let_go(dropbear)
    executed(project, "--", note(dropbear, "late"))
    assert (running.results()[0]["status"], diary(dropbear)) == ("ok", ["setup", "late"])


def test_a_timeout_or_an_interrupt_ends_the_command_and_frees_the_lease(project, any_device):
    project.describe({}, any_device)
    (result,) = executed(project, "--timeout", "0.5", "--", "sleep 301; true", status=1)
    assert (result["error"]["code"], "sleep 301" in any_device.processes()) == ("timeout", False)
    with project.start("exec", "--", "sleep 302; true") as process:
        eventually(lambda: "sleep 302" in any_device.processes())
        assert len(leases_on(any_device)) == 1
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert ("sleep 302" in any_device.processes(), leases_on(any_device)) == (False, [])


def assert_a_timeout_ends_the_group(project, device):
    project.describe({}, device)
    line = "echo out; echo err >&2; env -i /bin/sleep 303 & trap '' TERM; exec env -i /bin/sleep 304"
    (result,) = executed(project, "--timeout", "2", "--", line, status=1)
    assert result["error"]["message"] == "the command was stopped after 2 s"
    assert (result["stdout"], result["stderr"]) == ("out\n", "err\n")
    assert [one for one in device.processes() if "sleep 30" in one] == []


def test_a_timeout_ends_processes_with_no_environment_and_keeps_the_output(project, any_device):
    assert_a_timeout_ends_the_group(project, any_device)


@pytest.mark.parametrize("name", ["android-11", "rv1106"])
def test_a_timeout_does_so_with_other_tools_too(project, start_dialect, name):
    assert_a_timeout_ends_the_group(project, start_dialect(name))


def test_a_setup_line_that_overruns_is_reported_with_its_output(project, dropbear, monkeypatch):
    monkeypatch.setattr("orchestrator.sweep.device.upkeep.LINE_S", 1)
    result = project.result({"command": "true"}, with_keys(dropbear, setup="echo $((6 * 7)); sleep 305"))
    assert result.error.message.endswith("stopped after 1 s: 42")


def test_a_workers_device_is_refused_and_not_mistaken_for_this_machine(tmp_path):
    lab = {"devices": {"far": {"url": "local://", "worker": "rack"}}}
    (result,) = orchestrator.execute(["touch", tmp_path / "ran"], inventory=lab)
    assert ("worker 'rack'" in result.error.message, (tmp_path / "ran").exists()) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        ([], "no command"),
        (["--", "true"], "lab.yaml does not exist"),
        (["-d", "local://", "--timeout", "0", "--", "true"], "timeout must be"),
        (["-d", "local://", "--", "echo \udcff"], "not UTF-8"),
    ],
)
def test_bad_input_is_named(project, args, complaint):
    done = project.orch("exec", *args)
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr
