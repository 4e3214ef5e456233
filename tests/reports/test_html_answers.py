"""Which variant to ship, and when a job got slower, on the page."""

import pytest
from playwright.sync_api import expect

from orchestrator.results.types import Evaluation, History, Point, StepChange, Sustained, Window
from tests.reports.samples import MARKUP, report_of, timed

pytestmark = pytest.mark.slow


def scored(name, ms, value, **fields):
    score = Evaluation(metric="top1", value=value, low=0, high=1, samples=100)
    return timed(ms=ms, params={"variant": name}, evaluation=score, **fields)


def test_the_page_leads_with_the_fastest_variant_and_pivots_on_a_chosen_parameter(open_report):
    times = {"phone": [40, 20, 30, 1], "tv": [10.1, 10, 50, 60]}
    cells = [{"kind": kind, "threads": threads} for kind in ("float", "int8") for threads in (1, 2)]
    results = [
        timed(device, "net", ms, params=one) for device in times for one, ms in zip(cells, times[device], strict=True)
    ]
    results[3].verdict.accuracy = "mismatch"
    page = open_report(report_of(*results))
    expect(page.locator("body > section").first).to_have_id("fastest")
    expect(page.locator(".winner b")).to_have_text(["kind=float threads=2", "A tie of 2"])
    tied = page.locator(".answer").last.locator("a:has(.star)")
    expect(tied).to_contain_text(["kind=float threads=2", "kind=float threads=1"])
    expect(page.locator(".answer").first).to_contain_text("1.50x as fast as kind=int8 threads=1 (95% interval 1.50 to")
    expect(page.locator(".caveat")).to_have_text("1 left out: mismatch")

    page.select_option("#axis", "threads")
    expect(page.locator("#pivot thead th")).to_have_text(["threads=1", "threads=2"])
    rows = ["phone net kind=float", "phone net kind=int8", "tv net kind=float", "tv net kind=int8"]
    expect(page.locator("#pivot tbody th")).to_have_text(rows)
    expect(page.locator("#pivot .cell:has(.star) b")).to_have_text(["20", "10.1", "10"])
    page.select_option("#axis", "kind")
    expect(page.locator("#pivot tbody tr").first.locator(".cell b")).to_have_text(["40", "30"])


def test_many_answers_are_narrowed_by_device(open_report):
    page = open_report(report_of(*(timed(f"d{at}", ms=n, params={"n": n}) for at in range(8) for n in (1, 2))))
    page.select_option("#fastest-device", "d7")
    expect(page.locator(".answer h3")).to_have_text(["d7 net"])


def test_latency_against_accuracy_marks_the_front_and_names_stay_text(open_report):
    wrong = scored("wrong", 1, 0.99, verdict={"accuracy": "mismatch"})
    page = open_report(report_of(scored("float", 20, 0.9), scored("<img>", 5, 0.88), scored("poor", 9, 0.8), wrong))
    expect(page.locator(".front-list li")).to_have_text(["1 variant=<img> 5 ms, 88%", "2 variant=float 20 ms, 90%"])
    expect(page.locator("#tradeoffs .dot.front")).to_have_count(2)
    expect(page.locator("#tradeoffs .dot.beaten")).to_contain_text("poor")
    expect(page.locator("#tradeoffs .dot.faulty")).to_contain_text("wrong")
    page.get_by_text("2 off the front").click()
    expect(page.locator("#tradeoffs details li")).to_contain_text(["wrong 1 ms, 99% mismatch", "poor 9 ms, 80%"])
    expect(page.locator("img")).to_have_count(0)


def test_jobs_with_a_step_are_charted_with_the_slower_first(open_report):
    def history(job, before, after):
        levels = [before] * 3 + [after] * 3
        points = [Point(run_id=f"r{at}", started_at=f"2026-01-0{at + 1}", avg_ms=ms) for at, ms in enumerate(levels)]
        steps = [StepChange(run_id="r3", before_ms=before, after_ms=after)] if before != after else []
        return History(device="phone", job=job, params={}, points=points, steps=steps)

    histories = [history("flat", 5, 5), history("quicker", 10, 5), history(MARKUP, 8, 10)]
    page = open_report(report_of(*(timed(job=one.job) for one in histories), histories=histories))
    expect(page.locator("#steps a")).to_have_text([f"{MARKUP} on phone", "quicker on phone"])
    slower = page.locator("#steps li").first
    expect(slower.locator(".dot")).to_have_count(6)
    expect(slower.locator(".marker.regression")).to_have_text("+25.0%")
    expect(slower).to_contain_text("Step from 8 to 10 ms in r3, on 2026-01-04")


def test_runs_of_one_day_are_told_apart_by_their_times(open_report):
    points = [Point(run_id=f"r{at}", started_at=f"2026-01-02T0{at}:30:00Z", avg_ms=8) for at in range(2)]
    history = History(device="phone", job="net", params={}, points=points, steps=[])
    page = open_report(report_of(timed(), histories=[history]))
    expect(page.get_by_role("img", name="over 2 runs")).to_contain_text("2026-01-02 00:30 UTC2026-01-02 01:30 UTC")


def test_a_sustained_run_has_its_latency_by_window(open_report):
    windows = [Window(start_s=at, end_s=at + 1, inferences=9, avg_ms=10 + at, throttled=at == 2) for at in range(3)]
    page = open_report(report_of(timed(sustained=Sustained(first_ms=10, last_ms=12, slowdown=0.2, windows=windows))))
    chart = page.get_by_role("img", name="Latency by window, from 10 to 12 ms")
    expect(chart.locator(".dot")).to_have_text(["10 ms until 1 s", "11 ms until 2 s", "12 ms until 3 s, throttled"])
    expect(chart.locator(".ring")).to_have_count(1)
