"""A model's quantized inputs and outputs, as the real numbers that they stand for. The host converts them."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from orchestrator.backends.tensorflow.tflite import End, TfliteFile
from orchestrator.host.cache import cached, key_of
from orchestrator.lazy import np
from orchestrator.models.data import tensors
from orchestrator.models.data.inputs import Input
from orchestrator.models.model import Model
from orchestrator.runtimes.base import Measurement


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

    def write(folder: Path) -> None:
        limits = np.iinfo(dtype)
        steps = np.round(one.array() / scale) + end.zero_point
        np.save(folder / "input.npy", np.clip(steps, limits.min, limits.max).astype(dtype))

    data = cached("inputs", key_of(one.key, dtype, scale, end.zero_point), write) / "input.npy"
    return Input(one.name, dtype, one.shape, data)


def dequantize(measurement: Measurement, ends: list[End]) -> None:
    for index, (steps, end) in enumerate(zip(list(measurement.tensors), ends, strict=False)):
        if steps is not None and end.scale:
            real = (steps.astype("float32") - end.zero_point) * end.scale
            measurement.tensors[index] = real
            measurement.outputs[index] = tensors.summarise(end.info.name, real)
