"""A score over a data set on the page."""

import pytest
from playwright.sync_api import expect

from orchestrator.results.types import Evaluation
from tests.reports.samples import report_of, timed


@pytest.mark.slow
def test_the_table_has_the_score_and_the_details_its_interval(open_report):
    score = Evaluation(metric="top1", value=0.912, low=0.875, high=0.94, reference_value=0.916, samples=297)
    page = open_report(report_of(timed(evaluation=score)))
    expect(page.locator("#table")).to_contain_text("91.2")
    sentence = "top1 91.2% on 297 samples (95% interval 87.5% to 94.0%; the reference has 91.6%)"
    expect(page.locator(".verdicts")).to_contain_text(sentence)
