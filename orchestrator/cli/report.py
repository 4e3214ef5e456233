from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import StoreFlag, ThresholdFlag
from orchestrator.reports.words import printable


def report(
    context: typer.Context,
    run: Annotated[str, typer.Argument(help="A run's id, a unique prefix of it, its name, or `latest`.")] = "latest",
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
    baseline: Annotated[
        str | None,
        typer.Option("--baseline", metavar="RUN", help="Compare with this run. Default: the run's own baseline."),
    ] = None,
    threshold: ThresholdFlag = "5%",
    store: StoreFlag = None,
) -> None:
    """Write a stored run as one HTML page, or as CSV, JUnit or Markdown.

    Example: orch report latest --output report.html
    """
    from orchestrator.reports.formats import choose_format

    if output is None and choose_format(named_format, None) == "html" and sys.stdout.isatty():
        run = orchestrator.load_run(run, store=store).run_id
        output = Path(f"report-{run}.html")
    # The flag's default must not override the threshold that the run was made with.
    source = context.get_parameter_source("threshold")
    given = threshold if source and source.name == "COMMANDLINE" else None
    document = orchestrator.report(
        run, format=named_format, output=output, baseline=baseline, threshold=given, store=store
    )
    if output is None:
        typer.echo(document.encode(), nl=False)
    else:
        print(printable(f"wrote {output}"), file=sys.stderr)
