"""int8 and fp16, with ONNX Runtime's tools."""

from __future__ import annotations

import os
from types import SimpleNamespace

import numpy as np
import onnx

from orchestrator.backends.onnx.workers.graphs import graphs, load, opset_of, save, with_opset, with_weights
from orchestrator.models.toolchains.workers.protocol import Refusal, Report, Request

_PER_CHANNEL_OPSET = 13
_FEW_SAMPLES = 10
_METHODS = {"minmax": "MinMax", "entropy": "Entropy", "percentile": "Percentile"}


def quantize(request: Request) -> Report:
    from onnxruntime import quantization

    options = request.options
    prepared, notes = _preprocessed(request)
    common = {
        "per_channel": options["per_channel"],
        "reduce_range": options["reduce_range"],
        "nodes_to_exclude": options["exclude"],
        "use_external_data_format": len(request.files) > 1,
    }
    if request.samples:
        names = [one.name for one in request.inputs]
        feeds = (dict(zip(names, map(np.load, sample))) for sample in request.samples)
        quantization.quantize_static(
            prepared,
            request.output,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            quant_format=quantization.QuantFormat.QDQ,
            calibrate_method=quantization.CalibrationMethod[_METHODS[options["method"]]],
            **common,
        )
        if len(request.samples) < _FEW_SAMPLES:
            notes.append(f"calibrated on very few samples ({len(request.samples)})")
    else:
        # Older ONNX Runtimes have ConvInteger only for unsigned weights.
        quantization.quantize_dynamic(prepared, request.output, weight_type=quantization.QuantType.QUInt8, **common)
    for scratch in request.folder.glob("prepared*"):
        os.remove(scratch)
    built = onnx.load(request.output, load_external_data=False)
    if not any("uantize" in node.op_type for graph in graphs(built.graph) for node in graph.node):
        raise Refusal("the model has nothing to quantize", "Remove the step, or give it 'calibration'.")
    return {"notes": notes}


def _preprocessed(request: Request) -> tuple[str, list[str]]:
    """Fused and with its shapes inferred, as the quantizer wants it."""
    from onnxruntime.quantization.shape_inference import quant_pre_process

    model = load(request, weights=False)
    notes = []
    nodes = [node for graph in graphs(model.graph) for node in graph.node]
    if any("uantizeLinear" in node.op_type for node in nodes):
        raise Refusal("the model is quantized already", "Remove the step, or start from the float model.")
    if unknown := set(request.options["exclude"]) - {node.name for node in nodes}:
        raise Refusal(f"the model has no node '{min(unknown)}'", "Give 'exclude' the names of nodes, not of tensors.")
    if opset_of(model) < _PER_CHANNEL_OPSET:
        notes.append(f"raised the opset from {opset_of(model)} to {_PER_CHANNEL_OPSET}")
        model = with_opset(model, _PER_CHANNEL_OPSET)
    raw, prepared = str(request.folder / "prepared-raw.onnx"), str(request.folder / "prepared.onnx")
    save(model, request, raw)
    large = os.path.exists(f"{raw}.data")  # The optimiser cannot write a model over 2 GB.
    external = {
        "save_as_external_data": large,
        "all_tensors_to_one_file": True,
        "external_data_location": "prepared.data",
    }
    quant_pre_process(raw, prepared, skip_optimization=large, skip_symbolic_shape=True, **external)
    return prepared, notes


def to_fp16(request: Request) -> None:
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    typed = with_weights(onnx.shape_inference.infer_shapes(load(request, weights=False)), request)
    model = OnnxModel(convert_float_to_float16(typed, keep_io_types=True, disable_shape_infer=True))
    # The converter appends the inputs' casts, which leaves the nodes out of order.
    model.topological_sort(is_deterministic=True)
    save(model.model, request)
