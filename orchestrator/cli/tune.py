from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import InventoryFlag, JsonFlag, StoreFlag, VerboseFlag, VerifyFlag, WaitFlag
from orchestrator.cli.job_flags import DimFlag, ShapeFlag, options_from
from orchestrator.cli.show import show_run


def tune(
    model: Annotated[str, typer.Argument(help="A model's file or folder, or builtin:mobilenet_v1.")],
    inventory: InventoryFlag = None,
    device: Annotated[
        list[str] | None,
        typer.Option(
            "--device",
            "-d",
            metavar="SELECTOR",
            help="Names, tags, globs or URLs. Default: the inventory's, else the only phone, else this machine.",
        ),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Samples to calibrate and score on: class folders, a list file or an .npz."),
    ] = None,
    evaluate: Annotated[
        list[str] | None,
        typer.Option("--evaluate", "-e", metavar="KEY=VALUE", help="A key of `evaluate`, such as mean or metric."),
    ] = None,
    max_drop: Annotated[
        str,
        typer.Option(
            metavar="PERCENT", help="Points of score that a variant may lose. Default: 1%.", show_default=False
        ),
    ] = "1%",
    reference: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Judge accuracy against this model, such as a quantized one's original."),
    ] = None,
    budget: Annotated[
        str, typer.Option(metavar="TIME", help="How long to search each device. Default: 30m.", show_default=False)
    ] = "30m",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="PLAYBOOK", help="Write a playbook of the winners.")
    ] = None,
    runtime: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this runtime's candidates; once for each.")
    ] = None,
    shape: ShapeFlag = None,
    dim: DimFlag = None,
    given_input: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="[NAME=]FILE_OR_VALUE", help="What to time an input with. Default: random."),
    ] = None,
    wait: WaitFlag = "1h",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Ask each device what it is, and list its candidates; run nothing.")
    ] = False,
    verify: VerifyFlag = False,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
    _verbose: VerboseFlag = False,
) -> None:
    """Find the runtime, precision and threads to ship on each device.

    Example: orch tune model.onnx --inventory lab.yaml --data val.npz --max-drop 1% --output nightly.yaml
    """
    from orchestrator.cli.sweeping import exit_status, sweep

    finished = sweep(
        orchestrator.tune,
        model,
        inventory=inventory,
        devices=device or [],
        data=data,
        evaluate=options_from(evaluate),
        max_drop=max_drop,
        reference=reference,
        budget=budget,
        output=output,
        runtime=runtime or [],
        shape=shape,
        dim=dim,
        input=given_input,
        wait=wait,
        dry_run=dry_run,
        verify=verify,
        store=store,
        as_json=as_json,
    )
    show_run(finished, as_json=as_json, details=False)
    raise typer.Exit(exit_status(finished))
