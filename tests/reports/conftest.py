import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from orchestrator.reports import html

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    program = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1400, "height": 900}) as opened:
        yield opened


@pytest.fixture
def open_report(page, tmp_path):
    """Opens a report from disk. The test fails if the page logs an error, breaks its policy or asks for anything."""
    complaints, requests = [], []
    page.on("pageerror", complaints.append)
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "report.html"

    def open_it(report, fragment=""):
        path.write_text(html.render(report), encoding="utf-8")
        page.goto(path.as_uri() + fragment)
        if report.entries:
            page.wait_for_selector("#details h2")
        return page

    yield open_it
    assert (complaints, requests) == ([], [path.as_uri()])
