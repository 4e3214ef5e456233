"""A job's own metrics, in each kind of report."""

import csv
import io
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect
from rich.console import Console

from orchestrator.reports.formats import RENDERERS
from orchestrator.reports.terminal.changes import print_comparison, print_histories
from orchestrator.reports.terminal.details import print_details
from orchestrator.reports.terminal.tables import print_run
from orchestrator.results.types import History, Point, StepChange
from tests.reports.samples import MARKUP, measured, report_of, timed


def fall(name="rate", unit="t/s"):
    """The job's time stays level, and its metric falls from 42 to 11."""
    history = History(
        device="phone",
        job="llm",
        params={},
        points=[Point(run_id=f"r{at}", started_at="2026-01-02", value=one) for at, one in enumerate([42, 42, 11, 11])],
        steps=[StepChange(run_id="r2", before_value=42, after_value=11)],
        metric=name,
        unit=unit,
        better="higher",
    )
    base, new = (measured([level] * 3, name=name, unit=unit) for level in (42, 11))
    return report_of(new, timed(), base=[base, timed()], histories=[history])


def printed(show, subject):
    console = Console(file=io.StringIO(), width=200)
    show(console, subject)
    return " ".join(console.file.getvalue().split())


def test_the_terminal_shows_values_changes_and_steps():
    report = fall()
    assert "phone llm rate 11 t/s 11 to 11 3 higher" in printed(print_run, report.run)
    assert "rate 11 t/s (95% interval 11 to 11; higher is better)" in printed(print_details, report.run.results)
    assert "phone llm rate regression 42 11 t/s -73.8%" in printed(print_comparison, report.comparison)
    assert "rate 4 ██▁▁ 11 t/s -74% at r2, to 11 t/s (worse)" in printed(print_histories, report.histories)


def test_rows_and_csv_have_the_same_columns_for_every_job():
    report = fall()
    assert [row["metrics.rate"] for row in report.run.rows()] == [11, None]
    llm, net = csv.DictReader(io.StringIO(RENDERERS["csv"](report)))
    columns = ["outcome", "metrics.rate", "metrics.rate.low", "metrics.rate.outcome", "metrics.rate.base_value"]
    assert [llm[name] for name in columns] == ["unchanged", "11.0", "11.0", "regression", "42.0"]
    assert [net[name] for name in columns] == ["unchanged", "", "", "", ""]


def test_junit_fails_a_job_whose_metric_regressed():
    root = ElementTree.fromstring(RENDERERS["junit"](fall()))
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert root.find(".//failure").get("message").startswith("rate: 42 → 11 t/s, -73.8%")
    assert root.find(".//property[@name='metrics.rate']").get("value") == "11.0"


def test_markdown_counts_each_job_once():
    text = RENDERERS["md"](fall())
    assert "2 jobs compared: 1 regressed and 1 unchanged" in text
    assert "| phone | llm | rate | 11 | t/s | 11 to 11 | 3 | higher |" in text
    assert "| regression | rate: 42 → 11 t/s, -73.8%" in text


@pytest.mark.slow
def test_the_page_shows_a_metric_everywhere_and_its_name_stays_text(open_report):
    page = open_report(fall(MARKUP, "<b>t</b>"))
    expect(page.locator(".best").first).to_contain_text("11 <b>t</b>")
    expect(page.locator(".cell").first).to_contain_text(f"11 <b>t</b>{MARKUP} −73.8% worse")  # noqa: RUF001
    expect(page.locator("#attention li")).to_contain_text([f"{MARKUP}: 42 → 11 <b>t</b>"])
    expect(page.locator("#table th").nth(7)).to_have_text(MARKUP)
    expect(page.locator("#table td:nth-child(8)")).to_have_text(["11", "-"])
    expect(page.locator("#details")).to_contain_text("Step from 42 to 11 <b>t</b> in r2")
    expect(page.locator("#details .marker.regression")).to_have_count(1)
    expect(page.locator("#details .dot")).to_have_count(3 + 3 + 4)  # These are times, samples and runs.
