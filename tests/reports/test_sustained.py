"""Sustained speed and energy in each report."""

import csv
import io
from xml.etree import ElementTree

import pytest
from rich.console import Console

from orchestrator.reports.files import csv as csv_report
from orchestrator.reports.files import junit, markdown
from orchestrator.reports.html.details import details
from orchestrator.reports.sustained import energy_text
from orchestrator.reports.terminal.details import print_details
from orchestrator.reports.terminal.tables import print_run
from orchestrator.results.types import Energy, Sustained, Window
from orchestrator.runtimes.long_launch import NO_SENSOR
from tests.reports.samples import report_of, timed


@pytest.fixture
def report():
    cool = Window(start_s=0, end_s=10, inferences=1000, avg_ms=10, temperature_c=41, cpu_mhz={"a": 1800, "b": 2400})
    hot = Window(start_s=10, end_s=300, inferences=20000, avg_ms=14.5, temperature_c=83, throttled=True)
    sustained = Sustained(first_ms=10, last_ms=14.5, slowdown=0.45, windows=[cool, hot])
    energy = Energy(mj_per_inference=58, avg_w=5, idle_w=1, source="hwmon:VDD_IN")
    return report_of(timed(sustained=sustained, energy=energy), timed(job="short"))


def test_the_terminal_has_the_figures_and_each_window(report):
    console = Console(file=io.StringIO(), width=140)
    print_run(console, report.run)
    print_details(console, report.run.results)
    lines = [" ".join(line.split()) for line in console.file.getvalue().splitlines()]
    assert "phone net 10 14.5 +45.0% 58 5 1 hwmon:VDD_IN" in lines
    assert "sustained 10 → 14.5 ms (+45.0%) over 300 s; 41.0 → 83.0 °C; throttled by 300 s" in lines
    assert {"10.0 1000 10 +0.0% 41.0 1800/2400 -", "300.0 20000 14.5 +45.0% 83.0 - throttled"} <= set(lines)


def test_rows_and_files_have_the_figures(report):
    long, short = report.run.rows()
    assert (long["sustained_slowdown"], long["energy_avg_w"], short["energy_source"]) == (0.45, 5, None)
    row = next(csv.DictReader(io.StringIO(csv_report.render(report))))
    assert (row["sustained_last_ms"], row["energy_mj_per_inference"]) == ("14.5", "58.0")
    (found,) = ElementTree.fromstring(junit.render(report)).iterfind(".//property[@name='sustained_slowdown']")
    assert found.get("value") == "0.45"
    assert "| phone | net | 10 | 14.5 | +45.0% | 58 | 5 | 1 |" in markdown.render(report)
    assert details(report.entries[0], "new")["energy"].startswith("58 mJ for each inference; 5 W against 1 W at rest")


def test_a_missing_sensor_is_mentioned_only_for_a_long_launch(report):
    long, short = report.run.results
    for result in (long, short):
        result.energy, result.evidence.energy.reason = None, NO_SENSOR
    assert (energy_text(long), energy_text(short)) == (f"not measured: {NO_SENSOR}", "")
