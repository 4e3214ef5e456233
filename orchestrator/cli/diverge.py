from __future__ import annotations

from typing import Annotated

import typer

from orchestrator.cli.common import JsonFlag, StoreFlag, print_json
from orchestrator.errors import InputError

_FORM = "RUN, RUN/JOB or RUN/JOB/DEVICE."


def diverge(
    first: Annotated[str, typer.Argument(help=f"A result, as {_FORM}")],
    second: Annotated[str, typer.Argument(help="Another, of the same model and input.")],
    tolerance: Annotated[
        str, typer.Option(metavar="PERCENT", help="The least difference that counts. Default: 1%.", show_default=False)
    ] = "1%",
    store: StoreFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the first layer at which two results with precision profiles differ.

    Example: orch diverge latest/net/cpu-phone latest/net/npu-phone
    """
    from orchestrator.api.values import share
    from orchestrator.debug.choosing import choose_result
    from orchestrator.reports.terminal.changes import print_divergence
    from orchestrator.reports.terminal.console import make_console
    from orchestrator.results.layers import aligned, first_divergence
    from orchestrator.results.store import Store

    sides = []
    with Store(store) as opened:
        for reference in (first, second):
            run, job, device = [*reference.split("/", 2), None, None][:3]
            result = choose_result(opened.load(run or "latest"), job or None, device)
            if not result.layer_values:
                fix = "Run it with a benchmark_bin built with --with_precision_profile=ON."
                raise InputError(f"{reference} has no per-layer precision data", fix)
            sides.append(result.layer_values)
    pairs = aligned(*sides)
    if not pairs:
        raise InputError("the two results have no layer in common", "Compare two results of one model and input shape.")
    position = first_divergence(pairs, share(tolerance))
    if as_json:
        print_json(
            {"compared": len(pairs), "position": position, "layers": None if position is None else pairs[position]}
        )
    else:
        print_divergence(make_console(), pairs, position)
