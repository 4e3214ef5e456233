"""A run as JUnit XML: a suite for each device, and a test case for each result."""

from __future__ import annotations

import re
from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from orchestrator.reports.evidence import movement
from orchestrator.reports.logs import log_tails
from orchestrator.reports.report import Entry, Report
from orchestrator.reports.words import full_label, jobs_compared, printable
from orchestrator.results.rows import long_run_figures, metrics_of, score_figures
from orchestrator.results.types import Difference

_NOT_XML = re.compile("[\ufffe\uffff]")


def render(report: Report) -> str:
    by_device = defaultdict(list)
    failures = {id(one) for one in report.comparison.failures} if report.comparison else set()
    for entry in report.entries:
        failed = [one for one in entry.differences.values() if id(one) in failures]
        by_device[entry.result.device].append(_case(entry, failed))
    root = Element("testsuites", name=f"orch {report.run.run_id}")
    for device, cases in by_device.items():
        SubElement(root, "testsuite", name=device).extend(cases)
    if report.not_run or report.comparison:
        root.append(_whole_run(report))
    for group in (root, *root):
        _count(group)
    indent(root)
    document = _NOT_XML.sub("\ufffd", printable(tostring(root, encoding="unicode")))
    return f'<?xml version="1.0" encoding="utf-8"?>\n{document}\n'


def _whole_run(report: Report) -> Element:
    """Without these errors, CI would show a run that was cut short, or compared with nothing, as all green."""
    suite = Element("testsuite", name="orch")
    if comparison := report.comparison:
        properties = SubElement(suite, "properties")
        SubElement(properties, "property", name="baseline", value=comparison.base)
        SubElement(properties, "property", name="jobs_compared", value=str(comparison.compared))
        if not comparison.compared:
            case = SubElement(suite, "testcase", classname="orch", name="baseline")
            SubElement(case, "error", type="nothing-compared", message=f"{jobs_compared(0)} with {comparison.base}")
    if report.not_run:
        case = SubElement(suite, "testcase", classname="orch", name="whole run")
        SubElement(case, "error", type=report.run.state, message=f"{report.not_run} of {report.run.planned} not run")
    return suite


def _case(entry: Entry, failed: list[Difference]) -> Element:
    result = entry.result
    error = entry.result.error
    drifted = [one for one in entry.differences.values() if one.outcome == "drift"]
    name = full_label(result.job, result.params)  # A CI system keeps each test's history under its name.
    case = Element("testcase", classname=result.device, name=name, time=f"{result.duration_s or 0:.3f}")
    figures = {f"{name}_ms": value for name, value in result.latency_ms if value is not None}
    more = long_run_figures(result) | score_figures(result) | metrics_of(result, list(result.metrics))
    figures |= {name: value for name, value in more.items() if value is not None}
    properties = SubElement(case, "properties")
    for name, value in (figures | dict(result.verdict)).items():
        SubElement(properties, "property", name=name, value=str(value))

    if error and result.status == "skipped":
        SubElement(case, "skipped", message=error.message)
    elif error:
        logs = (f"\n{name}:\n{tail}" for name, tail in log_tails(result).items())
        failure = SubElement(case, "failure", type=error.code, message=error.message)
        failure.text = "\n".join([error.message, f"fix: {error.fix}", *logs])
    elif failed:
        kind = "regression" if any(one.outcome == "regression" for one in failed) else "drift"
        failure = SubElement(case, "failure", type=kind, message="; ".join(map(movement, failed)))
        failure.text = "\n".join([*map(movement, failed), *(f"changed: {one}" for one in entry.changed)])
    elif drifted:
        SubElement(case, "system-out").text = "\n".join(f"drift: {movement(one)}" for one in drifted)
    if result.warnings:
        SubElement(case, "system-err").text = "\n".join(result.warnings)
    return case


def _count(group: Element) -> None:
    for total, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        group.set(total, str(len(list(group.iter(tag)))))
    group.set("time", f"{sum(float(case.get('time', 0)) for case in group.iter('testcase')):.3f}")
