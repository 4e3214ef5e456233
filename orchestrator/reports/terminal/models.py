"""Models, their builds and their checks, for `orch model`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Console

from orchestrator.models.examine import Checked, Support
from orchestrator.reports.terminal.console import labelled, plain, table
from orchestrator.reports.words import number, pairs, size
from orchestrator.results.types import BuildStep


def print_model(console: Console, summary: dict[str, Any], support: Support | None) -> None:
    console.print(labelled([*_lines(summary), *_support_lines(support)]))


def _lines(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in summary.items():
        if key in ("inputs", "outputs"):
            yield from ((key[:-1], _tensor(**one)) for one in value or [])
        elif key == "size_bytes":
            yield "size", size(value)
        elif value not in (None, "", {}, []):
            yield key.replace("_", " "), _text(value)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return pairs(value)
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:,}" if isinstance(value, int) else str(value)


def _tensor(name: str, dtype: str | None, shape: Iterable[object] | None) -> str:
    sizes = None if shape is None else f"[{', '.join('?' if one is None else str(one) for one in shape)}]"
    return "  ".join(filter(None, [name, dtype, sizes]))


def _support_lines(support: Support | None) -> Iterator[tuple[str, str]]:
    if support:
        yield "target", support.target
        yield "cannot run", ", ".join(support.unsupported) or "none"
        if support.on_cpu:
            yield "left to the CPU", ", ".join(support.on_cpu)


def print_steps(console: Console, steps: Sequence[BuildStep]) -> None:
    rows = [
        [
            step.step,
            None if step.cosine is None else f"{step.cosine:.6f}",
            number(step.max_error),
            "; ".join([*(["cached"] if step.cached else []), *step.notes]),
        ]
        for step in steps
    ]
    if rows:
        console.print(table(["step", ">cosine", ">max error", "notes"], rows))


def print_checked(console: Console, checked: Checked) -> None:
    if (agreement := checked.agreement) and agreement.cosine is not None:
        top = "" if agreement.top_k is None else f"  top 5 shared {agreement.top_k:.0%}"
        console.print(f"cosine {agreement.cosine:.6f}  max error {number(agreement.max_error)}{top}")
    groups = [("ok", "green", checked.passed), ("note", "yellow", checked.notes), ("failed", "red", checked.problems)]
    for word, style, lines in groups:
        for line in lines:
            console.print(plain(f"{word}:", style), plain(line))
