"""A run as JUnit XML: a suite for each device, and a test case for each result."""

from __future__ import annotations

import re
from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from orchestrator.reports.evidence import movement
from orchestrator.reports.logs import log_tails
from orchestrator.reports.report import Entry, Report
from orchestrator.reports.words import jobs_compared, printable

_NOT_XML = re.compile("[\ufffe\uffff]")


def render(report: Report) -> str:
    by_device = defaultdict(list)
    failures = {id(one) for one in report.comparison.failures} if report.comparison else set()
    for entry in report.entries:
        by_device[entry.result.device].append(_case(entry, has_regressed=id(entry.difference) in failures))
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


def _case(entry: Entry, *, has_regressed: bool) -> Element:
    result = entry.result
    error = entry.result.error
    difference = entry.difference
    case = Element("testcase", classname=result.device, name=entry.label, time=f"{result.duration_s or 0:.3f}")
    figures = {f"{name}_ms": value for name, value in result.latency_ms if value is not None}
    properties = SubElement(case, "properties")
    for name, value in (figures | dict(result.verdict)).items():
        SubElement(properties, "property", name=name, value=str(value))

    if error and result.status == "skipped":
        SubElement(case, "skipped", message=error.message)
    elif error:
        logs = (f"\n{name}:\n{tail}" for name, tail in log_tails(result).items())
        failure = SubElement(case, "failure", type=error.code, message=error.message)
        failure.text = "\n".join([error.message, f"fix: {error.fix}", *logs])
    elif difference and has_regressed:
        failure = SubElement(case, "failure", type=difference.outcome, message=movement(difference))
        failure.text = "\n".join([movement(difference), *(f"changed: {one}" for one in difference.changed)])
    elif difference and difference.outcome == "drift":
        SubElement(case, "system-out").text = f"drift: {movement(difference)}"
    if result.warnings:
        SubElement(case, "system-err").text = "\n".join(result.warnings)
    return case


def _count(group: Element) -> None:
    for total, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        group.set(total, str(len(list(group.iter(tag)))))
    group.set("time", f"{sum(float(case.get('time', 0)) for case in group.iter('testcase')):.3f}")
