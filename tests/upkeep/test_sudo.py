"""sudo's password reaches sudo, and nothing else."""

import os
from pathlib import Path

import pytest

import orchestrator
from tests.support import stdout_of, unpacked
from tests.sweep.verdicts.test_heat import GOVERNORS, governors, put
from tests.upkeep.support import PASSWORD, diary, executed, with_keys

SECRET = "s3cret"  # This part of the password survives any quoting.


def test_sudo_runs_the_whole_line_as_root_and_gives_its_status(project, board):
    project.describe({}, board)
    (result,) = executed(project, "--sudo", "--", "id -u && id -u; exit 5", status=1)
    assert (result["stdout"], result["stderr"], result["exit_status"]) == ("0\n0\n", "", 5)


@pytest.mark.parametrize("password", [PASSWORD, ""], ids=["asked", "nopasswd"])
def test_a_command_under_sudo_reads_its_own_input_and_never_the_password(project, start_board, password):
    project.describe({}, start_board(password))
    (result,) = executed(project, "--", "id -u; sudo id -u; echo piped | sudo cat; sudo cat; cat")
    assert result["stdout"].split() == ["2000", "0", "piped"]
    assert executed(project, "--sudo", "--", "cat")[0]["stdout"] == ""


def test_the_password_is_in_no_command_line_log_file_or_environment(project, board):
    put(board, GOVERNORS)
    look = "cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ >>/home/lab/seen 2>/dev/null; true"
    setup = [f"set -x; sudo sh -c '{look}'; {look}", "sudo id -u >~/diary"]
    devices = {**with_keys(board, setup=setup, teardown="set -x; sudo false"), "here": "local://"}
    jobs = {
        "locked": {"command": look, "lock_clocks": True, "devices": "dropbear"},
        "env": {"command": "env", "devices": "here"},
    }
    project.describe(jobs, devices)
    run = project.orch("run", "--verbose")
    as_root = project.orch("exec", "--verbose", "--sudo", "-d", "dropbear", "--", look)
    assert (run.returncode, as_root.returncode, diary(board)) == (0, 0, ["0"]), run.stdout
    assert SECRET not in run.stdout + run.stderr + as_root.stdout + as_root.stderr
    unpacked(orchestrator.load_run().results[0])
    folders = [board.home, board.home.parents[1] / "tmp", Path(os.environ["ORCH_STORE"])]
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    assert {"seen", "sudo.log", "stdout.log", "orch.db"} <= {file.name for file in files}
    assert [file for file in files if SECRET.encode() in file.read_bytes()] == []
    assert SECRET not in project.orch("show", "--json").stdout  # The database holds results compressed.


def test_listing_the_shells_variables_does_not_show_the_password(project, board):
    project.describe({}, board)
    (result,) = executed(project, "--", "sudo id -u; set")
    assert (result["stdout"].startswith("0\n"), "PATH=" in result["stdout"]) == (True, True)
    assert SECRET not in result["stdout"]


def test_each_refusal_names_its_fix(project, start_board, android):
    wrong = start_board("another")
    unnamed = {key: value for key, value in wrong.entry.items() if key != "sudo_password_env"}
    unset = {**wrong.entry, "sudo_password_env": "NOT_SET"}
    phone = {**android.entry, "sudo_password_env": "BOARD_SUDO"}
    project.describe({}, {"wrong": wrong.entry, "unnamed": unnamed, "unset": unset, "phone": phone})
    errors = [one["error"] for one in executed(project, "--sudo", "--", "true", status=1)]
    assert {error["code"] for error in errors} == {"unauthorized"}
    fixes = ["password in BOARD_SUDO", "'sudo_password_env'", "Export it", "adb root"]
    assert [fix for fix, error in zip(fixes, errors, strict=True) if fix not in error["fix"]] == []


def test_nothing_is_set_up_if_the_teardown_would_lack_its_password(project, board, monkeypatch):
    monkeypatch.delenv("BOARD_SUDO")
    result = project.result({"command": "true"}, with_keys(board, setup="echo x >~/diary", teardown="sudo true"))
    assert (result.error.code, "BOARD_SUDO" in result.error.message, diary(board)) == ("setup-failed", True, [])


def test_an_unset_variable_stops_only_what_calls_sudo(project, board, monkeypatch):
    monkeypatch.delenv("BOARD_SUDO")
    project.describe({}, board)
    assert executed(project, "--", "echo sudo | grep -c sudo")[0]["stdout"] == "1\n"
    assert "BOARD_SUDO" in executed(project, "--", "true && A=1 sudo id", status=1)[0]["error"]["message"]
    with orchestrator.connect("dropbear", inventory=project.folder / "lab.yaml") as connection:
        assert connection.run("echo up", hide=True, in_stream=False).stdout == "up\n"


def test_a_root_command_is_ended_at_its_timeout(project, board):
    project.describe({}, board)
    (result,) = executed(project, "--sudo", "--timeout", "1", "--", "sleep 301; true", status=1)
    assert (result["error"]["code"], "sleep 301" in board.processes()) == ("timeout", False)


def test_a_job_does_not_run_as_root_just_because_its_clocks_are_locked(project, board):
    put(board, GOVERNORS)
    assert stdout_of(project.ok({"command": "id -u", "lock_clocks": True}, board)) == "2000\n"
    assert governors(board) == GOVERNORS
