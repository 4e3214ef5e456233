from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli.common import JOB_FAILED, OK, JsonFlag, print_json
from orchestrator.cli.job_flags import DataFlag, DimFlag, DtypeFlag, ShapeFlag
from orchestrator.cli.toolchain import notify
from orchestrator.errors import InputError

if TYPE_CHECKING:
    from orchestrator.models.building.build import Builder
    from orchestrator.models.model import Model
    from orchestrator.spec.playbook import JobSpec

app = typer.Typer(name="model", help="Inspect, convert and check models on the host.", no_args_is_help=True)

ModelArgument = Annotated[str, typer.Argument(help="A model's file, folder or archive, or file.py:function.")]
ToolchainsFlag = Annotated[
    Path | None, typer.Option("--inventory", "-i", metavar="FILE", help="An inventory whose toolchains to use.")
]


@app.command()
def inspect(
    model: ModelArgument,
    target: Annotated[
        str | None, typer.Option(help="Also list the operators that this Paddle Lite target cannot run.")
    ] = None,
    shape: ShapeFlag = None,
    dim: DimFlag = None,
    inventory: ToolchainsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a model's versions, inputs, outputs, operators and size.

    Example: orch model inspect inference.pdmodel --target rockchip_npu
    """
    from orchestrator.api.values import inputs_from
    from orchestrator.models.examine import summary, support_of
    from orchestrator.reports.terminal.console import make_console
    from orchestrator.reports.terminal.models import print_model

    opened, spec = _read(model, dim, inputs=inputs_from(shape=shape), check=False)
    support = support_of(opened, target, _builder(spec, inventory)) if target else None
    if as_json:
        print_json({**summary(opened), **({"support": asdict(support)} if support else {})})
    else:
        print_model(make_console(), summary(opened), support)


@app.command()
def convert(
    model: ModelArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the result.")],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT", help="onnx, paddle, nb, tflite, ncnn, rknn, om or coreml. Default: from --output."
        ),
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="CHIP", help="What the result will run on.")] = None,
    step: Annotated[
        list[str] | None, typer.Option(metavar="YAML", help="An entry of a playbook's prepare; once for each.")
    ] = None,
    shape: ShapeFlag = None,
    dim: DimFlag = None,
    data: DataFlag = None,
    dtype: DtypeFlag = None,
    no_check: Annotated[bool, typer.Option("--no-check", help="Do not compare each step with its source.")] = False,
    inventory: ToolchainsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Convert, simplify or quantize a model.

    Example: orch model convert net.pt2 --step simplify --step 'quantize: {calibration: images}' --output int8.onnx
    """
    from orchestrator.api.values import inputs_from
    from orchestrator.models.convert import plan_conversion, write_model
    from orchestrator.reports.terminal.console import make_console, plain
    from orchestrator.reports.terminal.models import print_steps

    inputs = inputs_from(shape=shape, data=data, dtype=dtype)
    opened, spec = _read(model, dim, inputs=inputs, prepare=list(map(_step, step or [])), check=not no_check)
    build = _builder(spec, inventory).build(opened, plan_conversion(opened, spec.prepare, to, target, output))
    write_model(build.result.model, output, opened)
    if as_json:
        print_json({"output": str(output.absolute()), "format": build.result.model.format, "steps": build.steps})
    else:
        print_steps(make_console(), build.steps)
        make_console().print(plain(f"wrote {output}"))


@app.command()
def check(
    model: ModelArgument,
    other: Annotated[str | None, typer.Argument(help="A model that should give the same outputs.")] = None,
    cosine: Annotated[
        float, typer.Option(min=-1, max=1, help="The least similarity to accept. Default: 0.99.", show_default=False)
    ] = 0.99,
    shape: ShapeFlag = None,
    dim: DimFlag = None,
    data: DataFlag = None,
    dtype: DtypeFlag = None,
    inventory: ToolchainsFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the ONNX checker, run the model on the host, and compare its outputs with another's.

    Example: orch model check float.onnx int8.onnx --data cat.npy
    """
    from orchestrator.api.values import inputs_from
    from orchestrator.models.examine import check_models
    from orchestrator.reports.terminal.console import make_console
    from orchestrator.reports.terminal.models import print_checked

    opened, spec = _read(model, dim, inputs=inputs_from(shape=shape, data=data, dtype=dtype))
    builder = _builder(spec, inventory)
    checked = check_models([opened, *([_read(other)[0]] if other else [])], builder.matcher, builder.toolchains, cosine)
    if as_json:
        print_json({"ok": not checked.problems, **asdict(checked)})
    else:
        print_checked(make_console(), checked)
    raise typer.Exit(JOB_FAILED if checked.problems else OK)


def _read(model: str, dim: list[str] | None = None, **keys: Any) -> tuple[Model, JobSpec]:
    """The flags are checked as the job keys that they stand for."""
    from orchestrator.api.values import dims_from, given
    from orchestrator.models.reading.opening import open_model
    from orchestrator.spec.document import Map, Place
    from orchestrator.spec.playbook import JobSpec

    spec = JobSpec.parse(Map(Place("arguments"), given(model=model, dims=dims_from(dim), **keys)), Path())
    return open_model(spec.model or model), spec


def _step(text: str) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"--step {text!r} is not YAML", "Write NAME, or 'NAME: {OPTION: VALUE, ...}'.") from error


def _builder(spec: JobSpec, inventory: Path | None) -> Builder:
    from orchestrator.host.cache import cache_root, key_of
    from orchestrator.models.building.build import Builder
    from orchestrator.models.building.matching import InputMatcher
    from orchestrator.models.toolchains.environments import Toolchains, check_names
    from orchestrator.spec.inventory import load_inventory

    named = load_inventory(inventory).toolchains if inventory else {}
    check_names(named)
    logs = cache_root() / "logs" / key_of(Path.cwd(), spec.model)
    return Builder(InputMatcher.of(spec), Toolchains(named, notify), logs, notify, spec.check is not False)
