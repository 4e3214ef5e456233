import io
import json
from csv import DictReader
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from orchestrator.reports.evidence import movement
from orchestrator.reports.files import csv, junit, markdown
from orchestrator.reports.grades import concerns, grade
from orchestrator.reports.logs import TAIL_BYTES, TAIL_LINES, log_tails
from orchestrator.results.types import Difference, PlannedJob
from tests.reports.samples import CONTROLS, MARKUP, failed, hostile, report_of, timed


def csv_rows(report):
    return list(DictReader(io.StringIO(csv.render(report))))


def junit_tree(report):
    return ElementTree.fromstring(junit.render(report).encode())


def markdown_tree(report):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown.render(report))
    return ElementTree.fromstring(f"<body>{page}</body>")


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (timed(), ("trusted", [])),
        (timed(verdict={"thermal": "unknown"}), ("unverified", ["thermal unknown"])),
        (timed(verdict={"thermal": "unknown", "stability": "noisy"}), ("doubtful", ["noisy"])),
        (timed(verdict={"placement": "fallback"}), ("doubtful", ["fallback"])),
        (failed(), ("failed", ["crashed"])),
        (failed(status="skipped"), ("skipped", ["not-applicable"])),
    ],
)
def test_a_result_is_graded_by_its_worst_verdict(result, expected):
    assert (grade(result), concerns(result)) == expected


def test_a_log_tail_is_bounded_and_from_the_last_launch(tmp_path):
    result = failed(folder=tmp_path, log="first launch")
    for name, text in {"launch-9/stderr.log": "ninth", "launch-10/stderr.log": "\x1b[31mred\n" * 9999 + "end"}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    (tmp_path / "convert.log").write_bytes(b"\xff" * 1_000_000)
    (tmp_path / "link.log").symlink_to(tmp_path / "launch-9/stderr.log")
    assert log_tails(result) == {
        "launch-10/stderr.log": "red\n" * (TAIL_LINES - 1) + "end",
        "convert.log": "\ufffd" * TAIL_BYTES,
    }


@pytest.mark.parametrize(
    ("url", "is_host"),
    [("local://", True), ("ssh://me@localhost:22", True), ("adb://127.0.0.1:5555", True), ("adb://R58M", False)],
)
def test_the_log_that_the_error_names_is_first_and_the_hosts_dmesg_is_left_out(tmp_path, url, is_host):
    result = failed(folder=tmp_path, log="a warning", fix=f"The tool's log is {tmp_path}/quantize.log.")
    for name in ("launch-1/sensors.log", "quantize.log", "dmesg.log"):
        (tmp_path / name).write_text("text")
    (tmp_path / ".recipe.json").write_text(json.dumps({"bundle": {"command": "true"}, "device": {"url": url}}))
    assert list(log_tails(result)) == ["quantize.log", "launch-1/stderr.log", *([] if is_host else ["dmesg.log"])]


def test_deleted_artefacts_give_no_log(tmp_path):
    assert log_tails(failed(folder=tmp_path / "gone")) == {}


def test_csv_has_numbers_as_numbers_and_nothing_for_what_was_not_measured():
    quick, broken = csv_rows(report_of(timed(ms=8, samples=False), failed(), base=[timed(ms=10)]))
    assert (float(quick["avg_ms"]), float(quick["change"])) == pytest.approx((8, -0.2))
    assert (quick["outcome"], quick["p99_ms"], quick["thermal"]) == ("improvement", "", "cool")
    assert (broken["avg_ms"], broken["error_code"], broken["error_fix"]) == ("", "crashed", "Mend it.")


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \n=1"])
def test_csv_holds_no_formula(tmp_path, formula):
    (row,) = csv_rows(report_of(hostile(tmp_path, formula)))
    assert {row[name] for name in ("device", "job", "error_message", "error_fix")} == {f"'{formula}"}


def test_junit_counts_failures_regressions_skips_and_jobs_that_never_ran(tmp_path):
    results = timed(ms=20), timed("board"), failed(folder=tmp_path, log="last words"), failed("tv", status="skipped")
    tree = junit_tree(report_of(*results, base=[timed(), timed("board")], planned=6, state="interrupted"))
    assert [tree.get(name) for name in ("tests", "failures", "skipped", "errors")] == ["5", "2", "1", "1"]
    slower, crashed = tree.findall("testsuite[@name='phone']/testcase/failure")
    assert slower.get("type") == "regression" and "10 → 20 ms" in slower.get("message")
    assert "Mend it." in crashed.text and "last words" in crashed.text
    assert tree.find(".//error").get("message") == "2 of 6 not run"


def test_junit_keeps_names_and_logs_as_text(tmp_path):
    case = junit_tree(report_of(hostile(tmp_path, MARKUP + CONTROLS))).find(".//testcase")
    assert case.get("name") == case.get("classname") == MARKUP + "\ufffd\ufffd[2J\ufffd\ufffd"
    assert case.find("failure").text.count(MARKUP) == 3


def test_markdown_has_results_and_what_changed():
    report = report_of(timed(ms=20, versions={"ort": "2"}), base=[timed(versions={"ort": "1"}), timed(job="gone")])
    result, slower, gone = ([cell.text for cell in row] for row in markdown_tree(report).findall(".//tbody/tr"))
    assert result[:4] == ["phone", "net", "Trusted", "20"]
    assert (slower[2], slower[4], gone[2]) == ("regression", "ort: 1 -> 2", "missing")


def test_an_interval_too_wide_to_read_is_cut_short():
    wide = Difference(device="a", job="b", params={}, outcome="inconclusive", change=2, low=-0.99, high=460555.6)
    assert "(95% interval -99.0% to over +1000%)" in movement(wide)


def test_markdown_names_what_never_ran():
    missed = PlannedJob(device="tv", job="net", params={"threads": 2})
    tree = markdown_tree(report_of(planned=1, state="interrupted", not_run=[missed]))
    assert [cell.text for cell in tree.find(".//tbody/tr")] == ["tv", "net threads=2"]


def test_markdown_keeps_names_and_logs_as_text(tmp_path):
    tree = markdown_tree(report_of(hostile(tmp_path, f"{MARKUP}\n# @all\x1b")))
    shown = f"{MARKUP} # @\u200ball\ufffd"
    assert [cell.text for cell in tree.find(".//tbody/tr")][:3] == [shown, shown, "Failed"]
    assert tree.find("h3").text == f"{shown}: {shown}"
    assert tree.find("pre/code").text == f"```\n{MARKUP}\n# @all\ufffd\n"


def test_a_pooled_job_keeps_its_comparison_on_another_device():
    (row,) = csv_rows(report_of(timed("second", ms=20, pool="rack"), base=[timed("first", pool="rack")]))
    assert (row["device"], row["outcome"]) == ("second", "regression")
