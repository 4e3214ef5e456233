"""A run as one HTML file that needs no network.

The template draws the summary. The rest travels as compressed JSON, and `scripts/` draws it on demand.
"""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined

from orchestrator.reports import tuning
from orchestrator.reports.grades import GRADES
from orchestrator.reports.html.choices import choices
from orchestrator.reports.html.details import details
from orchestrator.reports.html.overview import best_results, overview
from orchestrator.reports.report import Report
from orchestrator.reports.words import jobs_compared, number, printable

RESULTS_PER_PACK = 100  # Choosing a result unpacks only its neighbours.
STYLES = ["theme", "page", "results", "details", "choices"]
# Each script may use those before it.
SCRIPTS = [
    *("dom", "plot", "charts", "metrics", "failure", "details"),
    *("fastest", "grid", "pivot", "tradeoffs", "steps", "table", "attention", "filter", "main"),
]


def render(report: Report) -> str:
    style = "\n".join(_source(f"styles/{name}.css") for name in STYLES)
    script = "\n".join(_source(f"scripts/{name}.js") for name in SCRIPTS)
    starts = range(0, len(report.entries), RESULTS_PER_PACK)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["number"] = number
    environment.filters["jobs_compared"] = jobs_compared
    data: dict[str, Any] = {**overview(report), **choices(report.run), "perPack": RESULTS_PER_PACK}
    every = [details(entry, report.run.run_id) for entry in report.entries]
    page = environment.from_string(_source("page.html")).render(
        report=report,
        grades=GRADES,
        best=best_results(report),
        data=data,
        tuning=_tuning(report, data["rows"], environment),
        style=style,
        script=script,
        digest=_digest,
        overview=_pack(data),
        packs=[_pack(every[start : start + RESULTS_PER_PACK]) for start in starts],
    )
    return printable(page)


def _tuning(report: Report, rows: list[dict[str, Any]], environment: Environment) -> str:
    if not (choices := tuning.choices_in(report.run)):
        return ""
    addresses = {id(result): row["address"] for result, row in zip(report.run.results, rows, strict=True)}
    return environment.from_string(_source("tuning.html")).render(
        choices=choices,
        title=tuning.TITLE,
        figure_headers=tuning.FIGURE_HEADERS,
        figure_row=tuning.figure_row,
        address=lambda result: addresses[id(result)],
    )


def _source(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    """How the content security policy names the only style and script that may run."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _pack(data: object) -> str:
    """Small, and with no character that could end its element."""
    document = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(document.encode(), 6, mtime=0)).decode()
