"""The address that links to each result on the page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from urllib.parse import quote

from orchestrator.reports.labels import plain_params
from orchestrator.reports.words import printable
from orchestrator.results.types import Result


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
