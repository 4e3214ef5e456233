"""Flags and output that several commands share."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

import typer

OK = 0
JOB_FAILED = 1
BAD_INPUT = 2
REGRESSION = 3

StoreFlag = Annotated[
    Path | None,
    typer.Option("--store", metavar="DIR", help="Where results are kept. Default: $ORCH_STORE, else ./orch-results."),
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else, on stdout.")]
VerifyFlag = Annotated[bool, typer.Option("--verify", help="Hash cached files on the device before trusting them.")]
DryRunFlag = Annotated[bool, typer.Option("--dry-run", help="Check everything and print the plan; touch no device.")]
InventoryFlag = Annotated[
    Path | None,
    typer.Option(
        "--inventory", "-i", metavar="FILE", help="The devices. A bare name is also looked for in inventory/."
    ),
]
FailOnDriftFlag = Annotated[
    bool, typer.Option("--fail-on-drift", help="Also exit with 3 if a model's time moved though nothing changed.")
]
ThresholdFlag = Annotated[
    str,
    typer.Option(
        "--threshold", metavar="PERCENT", help="The smallest change that counts. Default: 5%.", show_default=False
    ),
]
WaitFlag = Annotated[
    str,
    typer.Option(
        "--wait",
        metavar="TIME",
        help="How long to wait for a device that another run holds. Default: 1h.",
        show_default=False,
    ),
]


def _log_commands(wanted: bool) -> None:
    if wanted:
        import logging

        log = logging.getLogger("orch.commands")
        log.setLevel(logging.DEBUG)
        log.handlers = [logging.StreamHandler()]


VerboseFlag = Annotated[
    bool, typer.Option("--verbose", "-v", callback=_log_commands, help="Show every device command and its duration.")
]


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps({"schema": 1, **document}, indent=2, default=lambda record: record.model_dump(mode="json")))
