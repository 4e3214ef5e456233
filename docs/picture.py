"""Makes the README's picture from a real tuning: `python -m docs.picture`, on a quiet machine with Chromium.

It tunes ResNet-18 on this machine, scored on handwritten digits, and photographs the top of the report.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import orchestrator
from benchmarks import real_models
from orchestrator.host.cache import cache_root
from orchestrator.reports.tuning import choices_in

WIDTH = 1280


def photograph(page_path, picture):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 900}, device_scale_factor=1.5)
        page.goto(page_path.as_uri())
        page.wait_for_selector("#details h2")
        answer = page.locator("#tuning").bounding_box()
        page.screenshot(
            path=picture, clip={"x": 0, "y": 0, "width": WIDTH, "height": answer["y"] + answer["height"] + 12}
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(__file__).with_name("report.png"))
    parser.add_argument("--runtime", action="append", default=[], help="Default: all that apply.")
    parser.add_argument("--max-drop", default="3%", help="The picture states it. Default: 3%%.")
    parser.add_argument("--allow-busy", action="store_true", help="Make it even if other work held the winner up.")
    flags = parser.parse_args()
    model, data = real_models.resnet18()
    with tempfile.TemporaryDirectory() as store:
        lab = {"devices": {"this-machine": {"url": "local://", "workdir": f"{store}/device"}}}
        scoring = {"data": data, "evaluate": {"limit": 300}, "max_drop": flags.max_drop}
        run = orchestrator.tune(model, inventory=lab, runtime=flags.runtime, store=store, **scoring)
        (choice,) = choices_in(run)
        print(choice.winner, choice.margin, *(f"{label}: {text}" for label, text in choice.facts), sep="\n")
        if not choice.best or (choice.best.verdict.load == "busy" and not flags.allow_busy):
            raise SystemExit("No picture was made. Stop this machine's other work, and try again.")
        page = Path(store, "report.html")
        # The picture is published, so it shows the usual place of the cache and not this machine's.
        html = orchestrator.report(run, format="html", store=store).replace(str(cache_root()), "~/.cache/orch")
        page.write_text(html, encoding="utf-8")
        photograph(page, flags.output)
    print(f"wrote {flags.output}")


if __name__ == "__main__":
    main()
