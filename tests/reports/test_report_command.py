import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from orchestrator.cli.main import app
from orchestrator.errors import InputError
from orchestrator.results.store import Store
from orchestrator.results.types import Launch, Result
from tests.reports.samples import timed


def store_run(result):
    with Store(create=True) as store:
        run_id = store.begin_run(1, None, None)
        result.artifacts = str(store.artifact_folder(run_id, 0, result.device, result.job))
        store.add(run_id, 0, result)
        store.end_run(run_id, "finished")
    return run_id


def printed(*flags):
    return CliRunner().invoke(app, ["report", *map(str, flags)], catch_exceptions=False).stdout


@pytest.mark.slow
def test_a_real_failure_is_reported_with_its_log(project):
    project.run({"job": {"command": "echo $((6 * 7)) went wrong; exit 3"}})
    done = project.orch("report", "latest", "--format", "md")
    assert done.returncode == 0
    assert "```text\n42 went wrong\n```" in done.stdout


@pytest.mark.parametrize("command", [["show"], ["report", "--format", "md"]])
def test_a_command_job_shows_its_time(command):
    store_run(Result(device="pi", job="sh", runtime="command", launches=[Launch(wall_ms=ms) for ms in (120, 140)]))
    assert "130" in CliRunner().invoke(app, command).stdout.split()


@pytest.mark.parametrize(
    ("name", "flags", "start"),
    [
        ("new/r.XML", [], "<?xml"),
        ("r.csv", [], '"run_id"'),
        ("r.txt", [], "<!doctype html>"),
        ("r.csv", ["--format", "md"], "# orch"),
    ],
)
def test_the_format_is_the_one_named_or_follows_the_extension(project, name, flags, start):
    store_run(timed())
    assert printed("--output", project.folder / name, *flags) == ""
    assert (project.folder / name).read_text(encoding="utf-8").startswith(start)


@pytest.mark.slow
def test_html_goes_to_a_pipe_but_not_to_a_terminal(project):
    run_id = store_run(timed())
    assert printed().startswith("<!doctype html>")
    screen, terminal = os.openpty()
    with open(screen), open(terminal):
        subprocess.run([sys.executable, "-m", "orchestrator", "report"], cwd=project.folder, stdout=terminal)
    assert (project.folder / f"report-{run_id}.html").exists()


@pytest.mark.parametrize(("threshold", "outcome"), [("5", '"regression"'), ("20%", '"unchanged"')])
def test_the_threshold_decides_what_regressed(threshold, outcome):
    base, _ = store_run(timed(ms=10)), store_run(timed(ms=11))
    assert outcome in printed("--format", "csv", "--baseline", base, "--threshold", threshold)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--format", "htm"], "Did you mean 'html'?"),
        (["--baseline", "nope"], "no run 'nope'"),
        (["--threshold", "lots"], "not a percentage"),
        (["--output", "."], "cannot write the report"),
    ],
)
def test_bad_input_gets_a_cause_and_a_fix(flags, cause):
    store_run(timed())
    with pytest.raises(InputError, match=cause) as raised:
        printed(*flags)
    assert raised.value.fix
