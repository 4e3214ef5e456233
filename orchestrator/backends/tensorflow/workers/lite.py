"""`.tflite` files, run on the host's CPU."""

from __future__ import annotations

from typing import Any

import numpy as np

from orchestrator.models.toolchains.workers.protocol import Report, Request


def run(request: Request) -> Report:
    from ai_edge_litert.interpreter import Interpreter  # TensorFlow's worker brings its own.

    return run_in(Interpreter(request.model), request)


def run_in(interpreter: Any, request: Request) -> Report:
    arrays = [one.array() for one in request.inputs]
    if signature := request.details.get("signature"):
        runner = interpreter.get_signature_runner(signature)
        slots = runner.get_input_details()
        names = [str(one.name) for one in request.inputs]
        given = runner(**{name: _fitted(array, slots[name]) for name, array in zip(names, arrays)})
        outputs = [(given[name], runner.get_output_details()[name]) for name in request.details["output_names"]]
    else:
        slots = interpreter.get_input_details()
        for slot, array in zip(slots, arrays):
            interpreter.resize_tensor_input(slot["index"], array.shape)
        interpreter.allocate_tensors()
        for slot, array in zip(slots, arrays):
            interpreter.set_tensor(slot["index"], _fitted(array, slot))
        interpreter.invoke()
        outputs = [(interpreter.get_tensor(slot["index"]), slot) for slot in interpreter.get_output_details()]
    dequantize = request.details.get("dequantize")
    return request.save_outputs(_real(array, slot) if dequantize else array for array, slot in outputs)


def _fitted(array: Any, slot: dict[str, Any]) -> Any:
    """Real numbers for a quantized input are rounded as they are for the device."""
    scale, zero_point = slot["quantization"]
    if not scale or array.dtype == slot["dtype"]:
        return array
    limits = np.iinfo(slot["dtype"])
    return np.clip(np.round(array / scale) + zero_point, limits.min, limits.max).astype(slot["dtype"])


def _real(array: Any, slot: dict[str, Any]) -> Any:
    scale, zero_point = slot["quantization"]
    return (array.astype("float32") - zero_point) * scale if scale and array.dtype.kind in "iu" else array
