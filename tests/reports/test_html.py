"""The HTML report, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from orchestrator.results.types import History, Layer, Point, Reading, StepChange
from tests.reports.samples import MARKUP, failed, hostile, report_of, timed

pytestmark = pytest.mark.slow


def sweep():
    return report_of(
        timed("phone", "net", 100, versions={"driver": "2"}),
        timed("board", "net", 9, verdict={"thermal": "throttled"}),
        timed("tv", "net", 20, verdict={"accuracy": "unchecked"}),
        failed("phone", "big"),
        timed("tv", "big", 30),
        base=[timed("phone", "net", 50, versions={"driver": "1"}), timed("tv", "net", 20), timed("tv", "gone")],
    )


def column(page, number):
    return page.locator(f"#table td:nth-child({number})")


def part(page, title):
    return page.locator("#details section", has=page.get_by_role("heading", name=title))


def test_the_summary_and_grid_give_each_verdict_in_colour_symbol_and_words(open_report):
    page = open_report(sweep())
    expect(page.locator("h1")).to_have_text("5 results: 1 failed, 1 doubtful, 1 partly checked, 2 trusted; 1 regressed")
    expect(page.locator(".best")).to_contain_text(["Doubtful, on board", "Trusted, on tv"])
    cells = page.locator(".cell")
    expect(cells).to_contain_text(["✓Trusted100▲", "!Doubtful9", "?Partly checked20", "✕Failedcrashed", "✓Trusted30"])
    assert len(set(cells.evaluate_all("all => all.map(one => getComputedStyle(one).backgroundColor)"))) == 4
    expect(page.locator("#attention li")).to_contain_text(["driver: 1 -> 2", "Fix: Mend it.", "not in the new run"])
    expect(part(page, "Against the baseline")).to_contain_text("50 → 100 ms, +100.0%")


def test_the_table_sorts_by_number_with_the_unmeasured_last(open_report):
    page = open_report(sweep())
    page.get_by_role("button", name="Avg ms").click()
    expect(column(page, 4)).to_have_text(["9", "20", "30", "100", "-"])
    page.keyboard.press("Enter")
    expect(column(page, 4)).to_have_text(["100", "30", "20", "9", "-"])


def test_the_filter_narrows_the_grid_and_the_table(open_report):
    page = open_report(sweep())
    page.fill("#search", "TV net")
    expect(column(page, 4)).to_have_text(["20"])
    expect(page.locator(".cell")).to_have_count(1)
    page.select_option("#only", "regression")
    expect(page.locator("#grid")).to_have_text("No result matches.")
    page.fill("#search", "")
    expect(column(page, 4)).to_have_text(["100"])


def test_the_keyboard_crosses_gaps_in_the_grid_and_chooses_a_result(open_report):
    page = open_report(sweep())
    page.focus("#only")
    for key in ("Tab", "ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#details .heading")).to_contain_text("bigon tv")
    expect(page.locator(".cell[aria-current]")).to_contain_text("30")


def test_a_result_shows_its_evidence_and_charts(open_report):
    result = timed(profile=[Layer(operator="relu", avg_ms=1), Layer(operator="conv", avg_ms=3)])
    result.evidence.thermal.peak_c = 91
    result.launches[0].sensors = [Reading(at_s=at, temperature_c=91 if at == 77 else 40) for at in range(1000)]
    points = [Point(run_id=f"r{at}", started_at="2026-01-02", avg_ms=ms) for at, ms in enumerate([8, 8, 10, 10])]
    steps = [StepChange(run_id="r2", before_ms=8, after_ms=10)]
    history = History(device="phone", job="net", params={}, points=points, steps=steps)
    page = open_report(report_of(result, histories=[history]))
    expect(page.locator(".verdicts")).to_contain_text("peak 91.0 °C")
    expect(part(page, "Latency distribution")).to_contain_text("12 samples")
    expect(part(page, "Temperature")).to_contain_text("91 °C at 77 s")
    assert part(page, "Temperature").locator(".dot").count() <= 120
    expect(page.locator(".layers li")).to_have_text(["2 conv 3 ms75.0%", "1 relu 1 ms25.0%"])
    expect(part(page, "History").locator(".marker")).to_have_text("+25.0%")


def test_no_distribution_is_drawn_without_samples(open_report):
    page = open_report(report_of(timed(samples=False)))
    expect(part(page, "Launches")).to_contain_text("the runtime gave no samples")
    expect(part(page, "Launches").locator(".dot")).to_have_count(3)
    expect(page.locator("#details .bar")).to_have_count(0)


def test_names_and_logs_stay_text(open_report, tmp_path):
    named = timed(MARKUP, MARKUP + "\x1b", warnings=[MARKUP], profile=[Layer(operator=MARKUP, avg_ms=1)])
    page = open_report(report_of(hostile(tmp_path, MARKUP), named))
    for place in ("#details pre", "#details .note", "#grid thead", "#attention", "#table", ".best"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    page.click(".best")
    expect(page.locator(".layers")).to_contain_text(MARKUP)
    expect(page.locator("img")).to_have_count(0)
    assert "\x1b" not in page.text_content("body")


def test_the_theme_follows_the_system_until_it_is_switched(open_report):
    page = open_report(sweep())
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")


def test_a_narrow_screen_never_scrolls_sideways_and_goes_to_the_chosen_result(open_report):
    page = open_report(sweep())
    page.set_viewport_size({"width": 360, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.locator(".cell").first.click()
    expect(page.locator("#details h2")).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(page.locator(".cell").first).to_be_focused()


def test_five_thousand_results_make_a_small_file_and_a_small_page(open_report, tmp_path):
    report = report_of(*(timed(f"device{at % 50}", f"job{at // 50}", 1 + at) for at in range(5000)))
    page = open_report(report, "#device21/job86")
    assert (tmp_path / "report.html").stat().st_size < 1_500_000
    assert page.locator("*").count() < 10_000
    expect(page.locator("#details .figure")).to_contain_text("4322 ms")
    page.locator("#table").get_by_role("button", name="Next").click()
    expect(column(page, 4).first).to_have_text("51")
    page.fill("#search", "device49 job99")
    expect(column(page, 4)).to_have_text(["5000"])


def test_a_run_that_was_cut_short_before_any_result_says_so(open_report):
    page = open_report(report_of(planned=3, state="interrupted"))
    expect(page.locator("h1")).to_have_text("No results; 3 not run")
