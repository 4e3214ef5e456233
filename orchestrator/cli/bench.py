from __future__ import annotations

from typing import Annotated

import typer

from orchestrator.cli.common import (
    JOB_FAILED,
    DryRunFlag,
    InventoryFlag,
    JsonFlag,
    StoreFlag,
    VerifyFlag,
    WaitFlag,
    seconds,
)
from orchestrator.cli.job_flags import DataFlag, DtypeFlag, ShapeFlag, given, inputs_from, options_from
from orchestrator.cli.show import show_run


def bench(
    model: Annotated[str, typer.Argument(help="A model's file or folder, or builtin:mobilenet_v1.")],
    device: Annotated[
        str | None,
        typer.Option(
            "--device", "-d", metavar="NAME_OR_URL", help="Default: the only attached phone, else this machine."
        ),
    ] = None,
    inventory: InventoryFlag = None,
    runtime: Annotated[str | None, typer.Option(help="Default: guessed from the model.")] = None,
    shape: ShapeFlag = None,
    data: DataFlag = None,
    dtype: DtypeFlag = None,
    threads: Annotated[int | None, typer.Option(help="Short for --option threads=N.")] = None,
    option: Annotated[
        list[str] | None, typer.Option("--option", "-o", metavar="NAME=VALUE", help="One of the runtime's options.")
    ] = None,
    warmup: Annotated[int | None, typer.Option(help="Untimed inferences in each launch. Default: 10.")] = None,
    repeats: Annotated[int | None, typer.Option(help="Timed inferences in each launch. Default: 20.")] = None,
    launches: Annotated[int | None, typer.Option(help="Fresh processes to start. Default: 3.")] = None,
    timeout: Annotated[str | None, typer.Option(help="The deadline of each launch. Default: 10m.")] = None,
    python: Annotated[str | None, typer.Option(help="The Python on a device given by URL.")] = None,
    wait: WaitFlag = "1h",
    dry_run: DryRunFlag = False,
    verify: VerifyFlag = False,
    store: StoreFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Benchmark one model on one device, with no YAML.

    Example: orch bench model.onnx --device ssh://pi@board --threads 4
    """
    from orchestrator.cli import sweeping
    from orchestrator.reports.progress import Lines
    from orchestrator.sweep.requests import plan_bench
    from orchestrator.sweep.settings import Settings

    job = given(
        model=model,
        runtime=runtime,
        inputs=inputs_from(shape=shape, data=data, dtype=dtype),
        options=options_from(option) | given(threads=threads),
        warmup=warmup,
        repeats=repeats,
        launches=launches,
        timeout=timeout,
    )
    plan = plan_bench(job, device, inventory, given(python=python), Lines())
    if dry_run:
        sweeping.show_plan(plan, as_json=as_json)
        return
    finished = sweeping.sweep(plan, store, Settings(verify=verify, wait=seconds(wait)))
    show_run(finished, as_json=as_json, details=True)
    measured = any(result.status == "ok" for result in finished.results)
    raise typer.Exit(sweeping.exit_status(finished) or (0 if measured else JOB_FAILED))
