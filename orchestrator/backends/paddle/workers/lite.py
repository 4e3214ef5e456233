"""Paddle Lite's opt, and its x86 runtime. Both abort the process on any error."""

from __future__ import annotations

import os
import re
from typing import Any

from paddlelite import lite

from orchestrator.models.toolchains.workers.protocol import Refusal, Report, Request


def optimize(request: Request) -> None:
    options = request.options
    opt = _opt(request)
    runnable = set().union(*_supported(opt, request).values())
    if missing := sorted(set(request.details["operators"]) - runnable):
        fix = "Add the CPU to the target, as in 'rockchip_npu,arm', or replace or cut off those operators."
        raise Refusal(f"Paddle Lite cannot run {', '.join(missing)} on {options['target']}", fix)
    _set_model(opt, request)
    if options["quant_type"]:
        opt.set_quant_model(True)
        opt.set_quant_type(options["quant_type"])
    opt.set_model_type("naive_buffer")
    opt.set_optimize_out(request.output[: -len(".nb")])
    os.environ.pop("SUBGRAPH_PARTITION_CONFIG_FILE", None)  # It would win over the text.
    os.environ["SUBGRAPH_PARTITION_CONFIG_BUFFER"] = "\n".join(options["cpu_operators"])
    opt.run()


def unsupported(request: Request) -> Report:
    """The operators that nothing listed can run, and those that the first target leaves to the others."""
    supported = _supported(_opt(request), request)
    operators = set(request.details["operators"])
    runnable = operators & set().union(*supported.values())
    first = request.options["target"].split(",")[0]
    column = "kOpenCL" if "opencl" in first else first  # The table names NPUs as they are, and CPUs otherwise.
    return {"unsupported": sorted(operators - runnable), "on_cpu": sorted(runnable - supported.get(column, runnable))}


def run(request: Request) -> Report:
    if request.model.endswith(".nb"):
        config = lite.MobileConfig()
        config.set_model_from_file(request.model)
    else:
        config = lite.CxxConfig()
        _set_model(config, request)
        kinds = (lite.PrecisionType.FP32, lite.PrecisionType.INT64)
        targets = (lite.TargetType.X86, lite.TargetType.Host)
        config.set_valid_places([lite.Place(target, kind) for target in targets for kind in kinds])
    predictor = lite.create_paddle_predictor(config)

    def infer() -> list[Any]:
        for index, tensor in enumerate(request.inputs):
            predictor.get_input(index).from_numpy(tensor.array())
        predictor.run()
        return [predictor.get_output(index).numpy() for index in range(request.details["outputs"])]

    return request.save_each(infer)


def _opt(request: Request) -> Any:
    opt = lite.Opt()
    if request.options.get("enable_fp16"):
        opt.enable_fp16()
    targets = request.options["target"].split(",")
    # To opt, plain `opencl` brings ARM kernels with it.
    opt.set_valid_places(",".join("x86_opencl" if one == "opencl" and "x86" in targets else one for one in targets))
    return opt


def _set_model(config: Any, request: Request) -> None:
    if request.details["layout"] == "combined":
        model, params = request.files.values()
        config.set_model_file(model)
        config.set_param_file(params)
    else:
        config.set_model_dir(request.linked_folder())


def _supported(opt: Any, request: Request) -> dict[str, set[str]]:
    """Each target's operators, from the table that opt prints. Its own check would end the process."""
    stdout = os.dup(1)
    with (request.folder / "operators.txt").open("w+") as file:
        os.dup2(file.fileno(), 1)
        opt.print_supported_ops()
        os.dup2(stdout, 1)
        file.seek(0)
        header, *rows = file.read().partition("\n")[2].splitlines()
    columns = {match[0]: match.end() - 1 for match in re.finditer(r"\S+", header) if match[0] != "OP_name"}
    return {target: {row.split()[0] for row in rows if row[at : at + 1] == "Y"} for target, at in columns.items()}
