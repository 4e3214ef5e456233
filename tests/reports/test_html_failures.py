"""What went wrong, what changed and how to run it again, on the page."""

import shlex
from pathlib import Path

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

import orchestrator
from orchestrator.cli.main import app
from orchestrator.host.writing import write_beside
from orchestrator.reports.report import Report
from orchestrator.results.types import Attempt, Launch, PlannedJob, Result
from tests.reports.samples import MARKUP, failed, report_of, timed

pytestmark = pytest.mark.slow


def test_a_failure_opens_its_log_and_gives_a_line_that_replays_it(open_report, project, monkeypatch):
    command = 'echo loading; echo "no $WHAT" >&2; exit 3'
    _, result = project.run(
        {"job": {"command": command, "matrix": {"env": [{"WHAT": "npu"}, {"WHAT": "npu's driver"}]}}}
    )
    for _ in range(2):  # The second finds its name taken.
        write_beside(Path(result.artifacts, "dmesg.log"), "the host's own business")
    page = open_report(Report(orchestrator.load_run()))
    page.locator("#attention a").last.click()
    expect(page.locator("#details details[open] pre")).to_have_text("no npu's driver")
    expect(page.locator("#details summary")).to_have_text(["End of launch-1/stderr.log", "End of launch-1/stdout.log"])
    expect(page.locator(".copyable code")).to_contain_text(["orch replay", command, result.artifacts])

    page.get_by_role("button", name="Copy: On the host").click()
    page.focus("#search")
    page.keyboard.press("Control+V")
    monkeypatch.delenv("ORCH_STORE")
    replayed = CliRunner().invoke(app, shlex.split(page.input_value("#search"))[1:])
    assert (replayed.exit_code, replayed.stdout) == (1, "loading\nno npu's driver\n")


def test_a_job_that_never_reached_its_device_is_run_anew(open_report, tmp_path):
    page = open_report(report_of(failed(folder=tmp_path / "runs/new/001")))
    expect(page.locator(".copyable code").first).to_have_text(f"orch run --rerun-failed new --store {tmp_path}")


def test_changes_and_labels_are_in_plain_words(open_report):
    def job(ms, value, length):
        inputs = [{"name": "ids", "shape": [1, length], "dtype": "int64"}]
        params = {"prepare": [{"quantize": "dynamic"}], "shape": [1, 3]}
        return timed(ms=ms, params=params, settings={"env_hashes": {"OMP_PLACES": value}, "inputs": inputs})

    page = open_report(report_of(job(20, "b", 128), base=[job(10, "a", 64)]))
    expect(page.locator("#details h2")).to_have_text("net prepare=quantize:dynamic shape=1x3")
    for place in ("#summary", "#attention", "#details"):
        expect(page.locator(place)).to_contain_text("Changed: env: OMP_PLACES")
        expect(page.locator(place)).to_contain_text("Changed: inputs: ids 1x64 int64 -> ids 1x128 int64")


def test_the_summary_lists_a_change_that_moved_no_time(open_report):
    def jobs(value):
        return [timed(job=job, settings={"env_hashes": {MARKUP: value}}) for job in "ab"]

    page = open_report(report_of(*jobs("new"), base=jobs("old")))
    expect(page.locator("#changes li")).to_have_text([f"Changed: env: {MARKUP} in 2 jobs"])


def test_a_cut_run_names_what_never_ran(open_report):
    missed = [PlannedJob(device=device, job="net", params={"n": n}) for n in (1, 2) for device in ("tv", "pi")]
    page = open_report(report_of(planned=4, state="interrupted", not_run=missed))
    expect(page.locator("#not-run :is(h3, li)")).to_have_text(["tv", "net n=1", "net n=2", "pi", "net n=1", "net n=2"])


def test_a_command_shows_its_time_and_an_earlier_try_reads_as_history(open_report):
    launches = [Launch(wall_ms=ms) for ms in (120, 140)]
    attempts = [Attempt(reason="the link dropped")]
    page = open_report(
        report_of(Result(device="pi", job="sh", runtime="command", launches=launches, attempts=attempts))
    )
    for place in (".best", ".cell b", "#table td:last-child", "#details .figure"):
        expect(page.locator(place)).to_contain_text("130")
    expect(page.locator("#details")).to_contain_text("Try 1 was set aside: the link dropped")
    expect(page.locator("#details .note")).to_have_count(0)
