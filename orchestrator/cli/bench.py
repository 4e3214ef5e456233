from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

import orchestrator
from orchestrator.cli.common import (
    JOB_FAILED,
    REGRESSION,
    DryRunFlag,
    InventoryFlag,
    JsonFlag,
    StoreFlag,
    ThresholdFlag,
    VerboseFlag,
    VerifyFlag,
    WaitFlag,
)
from orchestrator.cli.job_flags import DataFlag, DimFlag, DtypeFlag, ShapeFlag, options_from
from orchestrator.cli.show import show_run


def bench(
    model: Annotated[
        list[str] | None,
        typer.Argument(help="A model's file or folder, or builtin:mobilenet_v1; or, after `--`, a benchmark_bin line."),
    ] = None,
    device: Annotated[
        str | None,
        typer.Option(
            "--device",
            "-d",
            metavar="NAME_OR_URL",
            help="Default: all of --inventory, else the only attached phone, else this machine.",
        ),
    ] = None,
    inventory: InventoryFlag = None,
    kit: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A Paddle Lite build tree, or a folder of programs.")
    ] = None,
    accelerator: Annotated[str | None, typer.Option(metavar="NAME", help="The device's NPU.")] = None,
    runtime: Annotated[str | None, typer.Option(help="Default: guessed from the model.")] = None,
    shape: ShapeFlag = None,
    dim: DimFlag = None,
    data: DataFlag = None,
    dtype: DtypeFlag = None,
    threads: Annotated[int | None, typer.Option(help="Short for --option threads=N.")] = None,
    option: Annotated[
        list[str] | None, typer.Option("--option", "-o", metavar="NAME=VALUE", help="One of the runtime's options.")
    ] = None,
    warmup: Annotated[int | None, typer.Option(help="Untimed inferences in each launch. Default: 10.")] = None,
    repeats: Annotated[int | None, typer.Option(help="Timed inferences in each launch. Default: 20.")] = None,
    duration: Annotated[
        str | None, typer.Option(help="Time one launch of this length, such as 5m, and show how its speed holds up.")
    ] = None,
    launches: Annotated[
        int | None, typer.Option(help="Fresh processes to start. Default: 3, and more until stable.")
    ] = None,
    timeout: Annotated[str | None, typer.Option(help="The deadline of each launch. Default: 10m.")] = None,
    profile: Annotated[bool, typer.Option("--profile", help="Print the slowest layers.")] = False,
    no_check: Annotated[bool, typer.Option("--no-check", help="Do not compare the outputs with a reference.")] = False,
    reference: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Compare the outputs with this model's, not with its own.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Launch this model in turns, and exit with 3 if it is the faster."),
    ] = None,
    threshold: ThresholdFlag = "5%",
    max_time: Annotated[str | None, typer.Option(help="When --against stops adding pairs. Default: 5m.")] = None,
    python: Annotated[str | None, typer.Option(help="The Python on a device given by URL.")] = None,
    wait: WaitFlag = "1h",
    dry_run: DryRunFlag = False,
    verify: VerifyFlag = False,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
    _verbose: VerboseFlag = False,
) -> None:
    """Benchmark one model on one device, with no YAML.

    Example: orch bench model.onnx --device ssh://pi@board --threads 4

    Example: orch bench new.onnx --against old.onnx

    Example: orch bench --kit DIR -- --uncombined_model_dir=MobileNetV1 --input_shape=1,3,224,224 --backend=arm
    """
    from orchestrator.api.values import given
    from orchestrator.cli.sweeping import exit_status, require_compared, sweep

    job = given(
        runtime=runtime,
        options=options_from(option),
        warmup=warmup,
        repeats=repeats,
        duration=duration,
        launches=launches,
        timeout=timeout,
    )
    finished = sweep(
        orchestrator.bench,
        command_line=model or [],
        device=device,
        inventory=inventory,
        kit=kit,
        accelerator=accelerator,
        python=python,
        shape=shape,
        dim=dim,
        data=data,
        dtype=dtype,
        threads=threads,
        profile=profile,
        no_check=no_check,
        reference=reference,
        against=against,
        threshold=threshold,
        max_time=max_time,
        wait=wait,
        dry_run=dry_run,
        verify=verify,
        store=store,
        as_json=as_json,
        **job,
    )
    show_run(finished, as_json=as_json, details=True)
    if profile and any(result.status == "ok" and not result.profile for result in finished.results):
        print("no per-layer times came back: this runtime or build has no profiler", file=sys.stderr)
    measured = any(result.status == "ok" for result in finished.results)
    if measured:
        require_compared(finished)
    slower = finished.comparison and finished.comparison.failures
    raise typer.Exit(exit_status(finished) or (REGRESSION if slower else 0 if measured else JOB_FAILED))
