"""Finding a result on the page: the filter, links, the keyboard and narrow screens."""

import pytest
from playwright.sync_api import expect

from tests.reports.samples import measured, report_of, timed

pytestmark = pytest.mark.slow


def matrix(slowdown=1):
    return [
        timed(device, "net", 10 * slowdown, params={"threads": threads})
        for device in ("phone", "the lab/tv")
        for threads in (1, 2, 12, 16)
    ]


def test_the_filter_takes_a_parameter_whole_and_knows_the_words_on_screen(open_report):
    results = matrix()
    results[0].verdict.accuracy = "mismatch"
    results[1].verdict.thermal = "throttled"
    results[2] = timed("phone", "net", 20, params={"threads": 12})
    page = open_report(report_of(*results, base=matrix()))
    counts = {"threads=1": 2, "threads=": 8, "match": 7, "cool stable": 7, "regressed": 1, "thermal=throttled": 1}
    for text, count in (counts | {"Trusted": 6, "cool, stable": 7, "device=phone threads=16": 1, "hone": 4}).items():
        page.fill("#search", text)
        assert page.text_content("#count") == f"{count} of 8", text


@pytest.mark.parametrize("width", [390, 1100, 1280])
def test_a_link_names_its_result_and_scrolls_to_it(open_report, page, width):
    page.set_viewport_size({"width": width, "height": 600})
    open_report(report_of(*reversed(matrix())), "#the%20lab%2Ftv/net/threads=2")
    expect(page.locator("#details .heading")).to_contain_text("net threads=2on the lab/tv")
    expect(page.locator("#details h2")).to_be_in_viewport()
    page.locator("#table a").last.click()
    expect(page.locator("#details .heading")).to_contain_text("net threads=1on phone")
    assert page.url.endswith("#phone/net/threads=1")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_link_survives_being_escaped_anew_and_reordered(open_report):
    results = [timed(params={"prepare": [{"quantize": "dynamic"}], "threads": count}) for count in (1, 2)]
    page = open_report(report_of(*results), "#phone/net/threads%3D2/prepare=quantize%3Adynamic")
    expect(page.locator("#details h2")).to_have_text("net prepare=quantize:dynamic threads=2")


@pytest.mark.parametrize(("width", "column"), [(390, "Avg ms"), (1280, "Change")])
def test_long_labels_hide_neither_a_variants_name_nor_the_tables_figures(open_report, page, width, column):
    params = [{"prepare": [{"quantize": "dynamic"}], "threads": count} for count in (1, 2)]
    results = [timed("rk3588-board", "digits", params=one) for one in [*params, {"prepare": [], "threads": 1}]]
    page.set_viewport_size({"width": width, "height": 600})
    results.append(measured(name="tokens_per_s"))
    open_report(report_of(*results, base=results))
    assert page.locator(".standings a").evaluate_all("all => all.map(a => a.scrollWidth - a.clientWidth)") == [0] * 3
    table = page.locator("#table .scroller")
    table.evaluate("table => table.querySelector('th.pinned').style.position = 'static'")
    header = page.get_by_role("button", name=column).bounding_box()
    assert header["x"] + header["width"] <= table.evaluate("table => table.getBoundingClientRect().right")


def test_a_link_to_no_result_says_so(open_report):
    expect(open_report(report_of(timed()), "#phone/gone%").locator("#details")).to_contain_text("names no result")


def test_a_laptop_shows_the_change_and_scrolls_the_details_by_keyboard(open_report, page):
    def results(ms):
        name = "a_metric_with_a_long_name"
        return [timed("rk3588-board-in-rack-2", "mobilenet_v3_large_minimalistic", ms), measured((ms,) * 3, name=name)]

    page.set_viewport_size({"width": 1280, "height": 500})
    open_report(report_of(*results(20), base=results(10)))
    edge = page.locator("#table").evaluate("table => table.getBoundingClientRect().right")
    rights = page.locator("#table .change").evaluate_all("all => all.map(one => one.getBoundingClientRect().right)")
    assert [right <= edge for right in rights] == [True, True]

    page.locator(".cell").last.click()
    expect(page.locator("#details h2")).to_have_text("llm")
    page.locator(".cell").first.press("Enter")
    expect(page.locator("#details")).to_be_focused()
    expect(page.locator("#details h2")).to_contain_text("mobilenet")
    page.keyboard.press("End")
    expect(page.locator("#details .setup, #details .plot").last).to_be_in_viewport()
    expect(page.locator("#details")).not_to_have_js_property("scrollTop", 0)
    page.keyboard.press("Escape")
    expect(page.locator(".cell").first).to_be_focused()
