"""Flags and output that several commands share."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

import typer

OK, JOB_FAILED, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130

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


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps({"schema": 1, **document}, indent=2, default=lambda record: record.model_dump(mode="json")))
