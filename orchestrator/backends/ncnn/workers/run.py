"""ncnn on the host's CPU, in fp32."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from orchestrator.backends.ncnn.workers.graph import read_graph
from orchestrator.plugin.worker import Refusal, Report, Request

WITHOUT_THEM = "Cut these operators off the model with the step 'cut', or replace them before exporting it."
_FROM_FLOATS = "ncnn cannot use ONNX's quantization. Convert the float model, and quantize the pair with ncnn2int8."


def run(request: Request) -> Report:
    graph = read_graph(Path(request.model))
    known = request.details.get("batch_axes", {})
    weights = next(file for file in request.files.values() if file != request.model)
    net = ncnn.Net()
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    require_layers([layer.type for layer in graph.layers])
    if net.load_param(request.model) or net.load_model(weights):
        raise Refusal("ncnn cannot load it", "Check that the .param and .bin files are whole, and belong together.")
    extractor = net.create_extractor()
    for blob, one in zip(graph.inputs, request.inputs):
        array = np.atleast_1d(one.array())
        array = array.astype("int32" if array.dtype.name in ("int32", "int64") else "float32")
        axis = graph.batch_axis(blob, array.shape, known)
        mat = ncnn.Mat(array) if axis is None else ncnn.Mat(array, batch_index=axis)
        extractor.input(blob, mat.clone())
    return request.save_outputs(_extract(extractor, blob, known.get(blob)) for blob in graph.outputs)


def require_layers(types: list[str]) -> None:
    """pnnx writes an operator that it cannot convert as a layer of that name, and reports success."""
    missing = sorted({name for name in types if ncnn.create_layer(name) is None})
    if named := [name for name in missing if not name.startswith("pnnx.")] or missing:
        fix = _FROM_FLOATS if any("quantizelinear" in name.lower() for name in named) else WITHOUT_THEM
        raise Refusal(f"ncnn has no layer for {', '.join(named)}", fix)


def _extract(extractor: Any, blob: str, axis: int | None) -> Any:
    status, mat = extractor.extract(blob)
    if status:
        raise Refusal(f"ncnn could not compute '{blob}' (status {status})", "Check the inputs' shapes.")
    if mat.empty():
        return np.empty(0, "float32")
    return np.array(mat.numpy() if axis is None and mat.n == 1 else mat.numpy(batch_index=axis or 0))
