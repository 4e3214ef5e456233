import io

import pytest
from playwright.sync_api import expect
from rich.console import Console

from orchestrator.reports.files import markdown
from orchestrator.reports.terminal.tuning import print_tuning
from orchestrator.results.types import Evaluation, SpeedUp, Standing, Tuning, TuningData
from tests.reports.samples import MARKUP, report_of, timed

GIVEN = {"runtime": "own", "variant": "as-given"}
BEST = {"runtime": "own", "variant": "float", "threads": 2}
LUCKY = {"runtime": "own", "variant": "int8", "threads": 1}


def tuned(device="phone", **fields):
    """Its fastest row is not its answer."""
    built = Standing(stage="confirmed", model="/builds/model.onnx", size_bytes=2_000_000)
    results = [
        timed(device, ms=20, params=GIVEN),
        timed(device, ms=10, params=BEST, standing=built),
        timed(device, ms=9, params=LUCKY, standing=Standing(stage="raced", note="ties with the best")),
    ]
    answer = {"best": BEST, "front": [BEST], "ties": [LUCKY], "speed_up": SpeedUp(ratio=2, low=1.9, high=2.1, pairs=4)}
    tuning = Tuning(baseline=GIVEN, max_drop=0.01, budget_s=60, spent_s=30, **answer | fields)
    return report_of(*results, tuning={device: tuning})


def in_terminal(report):
    console = Console(file=io.StringIO(), width=200)
    print_tuning(console, report.run)
    return console.file.getvalue()


@pytest.mark.parametrize("render", [in_terminal, markdown.render])
def test_a_report_leads_with_the_tunings_answer(render):
    text = render(tuned())
    parts = ["phone: own float, 2 threads", "2.00x as fast", "1.90 to 2.10", "with own int8, 1 thread"]
    parts += ["output check alone", "/builds/model.onnx", "no static int8", "2.0 MB", "ties with the best"]
    assert sorted(parts, key=text.index) == parts
    assert "fastest" not in text.lower()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"best": None, "front": []}, "no variant ran within the limit"),
        ({"best": GIVEN, "speed_up": None}, "faster than the model as given"),
        ({"speed_up": None}, "the model as given did not run"),
        ({"speed_up": SpeedUp(ratio=1.2, low=0.9, high=1.6, pairs=4)}, "does not rule out a tie"),
        ({"data": TuningData(path="v.npz", scored=9, calibration_rows=[], held_out=True)}, "needs no calibration"),
        ({"cut_short": True}, "cut the search short"),
        ({"data": TuningData(path="v.npz", scored=2, calibration_rows=[0, 1], held_out=False)}, "may flatter int8"),
        (
            {"data": TuningData(path="v.npz", scored=6, calibration_rows=[1, 5], held_out=True)},
            "(rows 1, 5), and 6 oth",
        ),
    ],
)
def test_the_answer_says_what_it_rests_on(fields, words):
    assert words in in_terminal(tuned(**fields))


@pytest.mark.parametrize(
    ("samples", "share", "warnings"), [(100, 0.9, []), (99, 0.9, ["at least 100"]), (100, 0.1, ["most samples wrong"])]
)
def test_a_score_that_cannot_vouch_for_the_limit_is_flagged(samples, share, warnings):
    report = tuned()
    score = Evaluation(metric="top1", value=share, low=0, high=1, reference_value=share, samples=samples)
    report.run.results[1].evaluation = score
    text = in_terminal(report)
    assert text.count("warning:") == len(warnings)
    assert all(one in text for one in warnings)


def test_the_headline_does_not_count_candidates_as_failures():
    assert tuned().headline == "A tuning of 3 candidates"


def test_an_interrupted_tuning_claims_no_answer():
    text = in_terminal(report_of(timed(params=GIVEN), tuning={}, state="interrupted"))
    assert "phone: no answer yet" in text
    assert "orch run --resume new" in text


def test_the_page_leads_with_the_answer_and_links_to_it(open_report, page):
    page.set_viewport_size({"width": 375, "height": 800})
    open_report(tuned(MARKUP))
    expect(page.locator("body > section").first).to_contain_text("2.00x as fast as the model as given")
    expect(page.locator("#tuning h3")).to_contain_text(MARKUP)
    expect(page.locator("#fastest")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.locator("#tuning .winner a").click()
    expect(page.locator("#details h2")).to_contain_text("threads=2")
