"""Runs, plans and devices as tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from rich.console import Console
from rich.text import Text

from orchestrator.reports.evaluation import SCORE_HEADERS, score_rows
from orchestrator.reports.evidence import advice
from orchestrator.reports.metrics import HEADERS, metric_rows
from orchestrator.reports.sustained import long_run_table
from orchestrator.reports.terminal.console import STYLES, coloured, plain, print_texts, table
from orchestrator.reports.words import job_label, number, pairs, size
from orchestrator.results.timings import average_ms
from orchestrator.results.types import Check, DeviceStatus, Facts, Failure, Provisioned, Result, Run, RunSummary

_MOST_NOT_RUN = 10


def print_run(console: Console, run: Run) -> None:
    headers = ["device", "job", "status", ">avg ms", ">p50", ">p99", ">peak MB", "verdict"]
    console.print(table(headers, map(_result_row, run.results)), crop=False)
    if scores := list(score_rows(run.results)):
        console.print()
        console.print(table([header.lower() for header in SCORE_HEADERS], scores))
    if metrics := list(metric_rows(run.results)):
        console.print()
        console.print(table([header.lower() for header in HEADERS], metrics))
    if long_runs := long_run_table(run.results):
        console.print()
        titles, rows = long_runs
        console.print(table([title[:2].lower() + title[2:] for title in titles], rows))  # Units keep their case.
    print_texts(console, (text for result in run.results for text in _notes(result)))
    _print_not_run(console, run)
    counts = Counter(result.status for result in run.results)
    parts = [f"{counts[status]} {status}" for status in ("ok", "failed", "skipped") if counts[status]]
    if len(run.results) < run.planned:
        parts.append(f"{run.planned - len(run.results)} not run ({run.state})")
    pushed = size(sum(result.bytes_pushed for result in run.results))
    console.print(f"\nrun {run.run_id}: {', '.join(parts)}; pushed {pushed}", soft_wrap=True)


def _notes(result: Result) -> Iterator[tuple[str, str]]:
    label = f"{result.device}: {job_label(result.job, result.params)}"
    if result.error:
        yield from _failure(label, result.error, "yellow" if result.status == "skipped" else "red")
    if text := advice(result):
        yield f"{label}: {text}\n", "yellow"
    for warning in result.warnings:
        yield f"{label}: warning: {warning}\n", "yellow"


def _print_not_run(console: Console, run: Run) -> None:
    labels: dict[str, list[str]] = {}
    for one in run.not_run:
        labels.setdefault(one.device, []).append(job_label(one.job, one.params))
    for device, each in labels.items():
        more = f" and {len(each) - _MOST_NOT_RUN} more" if len(each) > _MOST_NOT_RUN else ""
        console.print(plain(f"{device}: not run: {', '.join(each[:_MOST_NOT_RUN])}{more}", "yellow"), soft_wrap=True)


def _result_row(result: Result) -> list[object]:
    latency = result.latency_ms
    figures = map(number, (average_ms(result), latency.p50, latency.p99, result.peak_memory_mb))
    verdict = _words(*(word for _, word in result.verdict if word not in ("unknown", "unchecked")))
    return [result.device, job_label(result.job, result.params), _words(result.status), *figures, verdict]


@cache
def _words(*words: str) -> Text | None:
    """Thousands of results have few verdicts between them."""
    return Text(" ").join(map(coloured, words)) if words else None


def print_failure(console: Console, label: str, error: Failure, style: str) -> None:
    print_texts(console, _failure(label, error, style))


def _failure(label: str, error: Failure, style: str) -> Iterator[tuple[str, str]]:
    yield f"\n{label}: {error.code}: ", style
    yield f"{error.message}\n", ""
    if error.fix:
        yield f"  fix: {error.fix}\n", ""


def print_plan(console: Console, tasks: Sequence[dict[str, Any]]) -> None:
    def row(task: dict[str, Any]) -> list[object]:
        settings = task["settings"]
        what = " -> ".join([settings.get("command") or settings["model"], *settings.get("prepare", [])])
        label = job_label(task["job"], task["params"])
        return [task["device"], label, task["runtime"], settings["launches"], what, pairs(settings["options"])]

    console.print(table(["device", "job", "runtime", ">launches", "model or command", "options"], map(row, tasks)))
    for note in dict.fromkeys(task["provision"] for task in tasks if task["provision"]):
        console.print(plain(f"\n{note}"), soft_wrap=True)
    console.print(f"\n{len(tasks)} planned; no device was touched")


def print_runs(console: Console, runs: Sequence[RunSummary]) -> None:
    rows = [[run.run_id, coloured(run.state), run.ok, run.failed, run.skipped, run.playbook] for run in runs]
    console.print(table(["run", "state", ">ok", ">failed", ">skipped", "playbook"], rows) if runs else "no runs yet")


def print_devices(console: Console, devices: Sequence[DeviceStatus]) -> None:
    def row(device: DeviceStatus) -> list[object]:
        state = plain(device.error.code, "red") if device.error else coloured("ok")
        state = plain(f"held by {device.held_by}", "yellow") if device.held_by else state
        return [device.name, device.url, state, " ".join(device.tags) or None, device.facts and describe(device.facts)]

    console.print(table(["device", "url", "state", "tags", "what it is"], map(row, devices)))
    for device in devices:
        if device.error:
            print_failure(console, device.name, device.error, "red")


def print_provisioned(console: Console, entries: Sequence[Provisioned]) -> None:
    def row(one: Provisioned) -> list[object]:
        sizes = [None if size is None else f"{size / 1e6:,.0f}" for size in (one.size, one.bytes_pushed)]
        return [one.runtime, one.platform, one.device, coloured("failed" if one.error else "ok"), *sizes]

    console.print(table(["runtime", "platform", "device", "state", ">MB", ">pushed MB"], map(row, entries)))
    for one in entries:
        if one.error:
            print_failure(console, one.device or one.platform or "", one.error, "red")


def print_checks(console: Console, checks: Mapping[str, Sequence[Check]]) -> None:
    for device, each in checks.items():
        console.print(plain(device, "bold"))
        for check in each:
            status = plain(f"  {check.status:8}", STYLES[check.status])
            console.print(Text.assemble(status, plain(f"{check.name:14}{check.detail}")), soft_wrap=True)
            if check.fix:
                console.print(plain(f"{'':10}fix: {check.fix}"), soft_wrap=True)


def describe(facts: Facts) -> str:
    api_level = f"(API {facts.api_level})" if facts.api_level else None
    parts = [
        " ".join(filter(None, [facts.brand, facts.model])),
        facts.soc,
        " ".join(filter(None, [facts.os, facts.os_version, api_level])),
        facts.abi,
        facts.cores and f"{facts.cores} cores",
        facts.memory_mb and f"{facts.memory_mb} MB",
        f"Python {facts.python}" if facts.python else "no Python",
    ]
    return ", ".join(str(part) for part in parts if part)
