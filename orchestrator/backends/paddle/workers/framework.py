"""Paddle models: to ONNX with Paddle2ONNX, and run by Paddle itself."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from orchestrator.models.toolchains.workers.protocol import Report, Request


def export(request: Request) -> None:
    import paddle2onnx

    model, *weights = request.files.values()
    params = request.folder / "params"
    # A combined file is the separate ones, one after the other in the order of their names.
    with params.open("wb") as combined:
        for file in weights:
            combined.write(Path(file).read_bytes())
    paddle2onnx.export(model, str(params) if weights else "", request.output, opset_version=request.options["opset"])
    params.unlink()


def run(request: Request) -> Report:
    from paddle import inference

    combined = request.details["layout"] == "combined"
    config = inference.Config(*request.files.values()) if combined else inference.Config(request.linked_folder())
    config.switch_ir_optim(False)
    predictor = inference.create_predictor(config)

    def infer() -> list[Any]:
        for one in request.inputs:
            predictor.get_input_handle(one.name).copy_from_cpu(one.array())
        predictor.run()
        return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]

    return request.save_each(infer)
