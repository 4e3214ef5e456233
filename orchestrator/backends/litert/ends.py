"""A model's quantized inputs and outputs, as the real numbers that they stand for. The host converts them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from orchestrator.backends.tensorflow.tflite import End, TfliteFile
from orchestrator.plugin import Array, Input, Measurement, Model, converted, np, summarise


def ends_of(model: Model) -> tuple[list[End], list[End]]:
    return TfliteFile(model.path).ends(model.details.get("signature"))


def as_real_numbers(model: Model) -> Model:
    inputs, outputs = (
        [replace(end.info, dtype="float32") if end.scale else end.info for end in ends] for ends in ends_of(model)
    )
    return replace(model, inputs=inputs, outputs=outputs, details={**model.details, "dequantize": True})


def quantized(one: Input, end: End) -> Input:
    """The input as the device takes it."""
    scale, dtype = end.scale, str(end.info.dtype)
    if not scale or one.dtype == dtype:
        return one
    convert = partial(_as_steps, dtype, scale, end.zero_point)
    return converted(one, convert, ("quantized", dtype, scale, end.zero_point))


def _as_steps(dtype: str, scale: float, zero_point: int, real: Array) -> Array:
    limits = np.iinfo(dtype)
    return np.asarray(np.clip(np.round(real / scale) + zero_point, limits.min, limits.max)).astype(dtype)


def dequantized(ends: list[End], position: int, steps: Array) -> Array:
    end = ends[position]
    return (steps.astype("float32") - end.zero_point) * end.scale if end.scale else steps


def dequantize(measurement: Measurement, ends: list[End]) -> None:
    for index, (steps, end) in enumerate(zip(list(measurement.tensors), ends, strict=False)):
        if steps is not None and end.scale:
            measurement.tensors[index] = real = dequantized(ends, index, steps)
            measurement.outputs[index] = summarise(end.info.name, real)
