"""How long the page of a large run takes to open in Chromium, against its target of 2 s and against an empty page.

The results are made up. They have variants, scores, a baseline and histories, so that every part of the page is drawn.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from orchestrator.reports import html
from orchestrator.results.types import Evaluation, History, Point, StepChange
from tests.reports.samples import report_of, timed

TARGET_S = 2
DEVICES = 50
VARIANTS = 10


def made_up(count):
    def result(at):
        job, variant = divmod(at // DEVICES, VARIANTS)
        score = Evaluation(metric="top1", value=0.7 + variant / 100, low=0, high=1, samples=1000)
        return timed(f"device{at % DEVICES}", f"job{job}", 5 + variant, params={"threads": variant}, evaluation=score)

    results = [result(at) for at in range(count)]
    points = [Point(run_id=f"run{at}", started_at="2026-01-02", avg_ms=8 if at < 15 else 10) for at in range(30)]
    steps = [StepChange(run_id="run15", before_ms=8, after_ms=10)]
    histories = [
        History(device=one.device, job=one.job, params=one.params, points=points, steps=steps) for one in results
    ]
    return report_of(*results, base=results, histories=histories)


def seconds_to_open(browser, path):
    """From asking for the file in a new tab, until the frame after its first result is drawn."""
    with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
        started = time.monotonic()
        page.goto(path.as_uri())
        page.wait_for_selector("#details h2")
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        return time.monotonic() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=5000)
    parser.add_argument("--rounds", type=int, default=5)
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder, "report.html")
        report.write_text(html.render(made_up(flags.results)), encoding="utf-8")
        empty = Path(folder, "empty.html")
        empty.write_text("<aside id=details><h2>Empty</h2></aside>")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        rounds = [[seconds_to_open(browser, path) for path in (report, empty)] for _ in range(flags.rounds)]
        full_s, empty_s = map(median, zip(*rounds, strict=True))
        print(f"{flags.results:,} results in {report.stat().st_size / 1e6:.2f} MB open in {full_s:.2f} s")
    print(f"an empty page opens in {empty_s:.2f} s: ratio {full_s / empty_s:.1f}")
    print(f"against {TARGET_S} s: ratio {full_s / TARGET_S:.3f}, {'met' if full_s <= TARGET_S else 'missed'}")


if __name__ == "__main__":
    main()
