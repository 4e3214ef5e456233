"""How the page names a result: in a label, and in the address that links to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

from orchestrator.reports.labels import plain_value, short_value
from orchestrator.reports.words import full_label, printable
from orchestrator.results.types import Result


def plain_params(params: Mapping[str, Any]) -> dict[str, str]:
    return {axis: plain_value(short_value(value)) for axis, value in params.items()}


def label(job: str, params: Mapping[str, Any]) -> str:
    return full_label(job, plain_params(params))


def addresses(results: Iterable[Result]) -> list[str]:
    """Such as `#phone/net/threads=2`, which finds the same job in the report of any run."""
    found = []
    seen: Counter[str] = Counter()
    for result in results:
        params = [f"{_escaped(axis)}={_escaped(value)}" for axis, value in sorted(plain_params(result.params).items())]
        address = "#" + "/".join([_escaped(result.device), _escaped(result.job), *params])
        seen[address] += 1
        # Two values can read alike, as the number 1 and the text "1" do.
        found.append(address if seen[address] == 1 else f"{address}/{seen[address]}")
    return found


def _escaped(text: str) -> str:
    return quote(printable(text), safe=":,+")
