from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.common import StoreFlag, ThresholdFlag, share
from orchestrator.errors import InputError
from orchestrator.reports.words import printable


def report(
    run: Annotated[str, typer.Argument(help="A run's id, a unique prefix of it, or `latest`.")] = "latest",
    named_format: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="FORMAT", help="html, csv, junit or md. Default: from the file's extension, else html."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Default: stdout, or report-RUN.html for HTML on a terminal."
        ),
    ] = None,
    baseline: Annotated[str | None, typer.Option("--baseline", metavar="RUN", help="Compare with this run.")] = None,
    threshold: ThresholdFlag = "5%",
    store: StoreFlag = None,
) -> None:
    """Write a stored run as one HTML page, or as CSV, JUnit or Markdown.

    Example: orch report latest --output report.html
    """
    from orchestrator.reports.formats import RENDERERS, choose_format
    from orchestrator.reports.report import Report
    from orchestrator.results.comparison import compare_runs
    from orchestrator.results.history import histories
    from orchestrator.results.store import Store

    chosen, least_change = choose_format(named_format, output), share(threshold)
    with Store(store) as opened:
        loaded = opened.load(run)
        comparison = None if baseline is None else compare_runs(opened.load(baseline), loaded, least_change)
        trends = histories(opened, loaded, least_change) if chosen == "html" else []
    document = RENDERERS[chosen](Report(loaded, comparison, trends)).encode()

    if output is None and chosen == "html" and sys.stdout.isatty():
        output = Path(f"report-{loaded.run_id}.html")
    if output is None:
        typer.echo(document, nl=False)
    else:
        _save(document, output)


def _save(document: bytes, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(document)
    except OSError as error:
        fix = "Give --output a file in a folder that you can write to."
        raise InputError(f"cannot write the report to {path}: {error.strerror}", fix) from error
    print(printable(f"wrote {path}"), file=sys.stderr)
