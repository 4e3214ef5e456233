"""The type in which a model gets each input. An application feeds pixels, which an 8-bit model takes as they are."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from orchestrator.backends.rknn.workers.layout import IMAGE_CHANNELS
from orchestrator.errors import InputError
from orchestrator.lazy import Array, np
from orchestrator.models.building.conversions import Converted, converted
from orchestrator.models.data.inputs import Input
from orchestrator.models.model import Model
from orchestrator.runtimes.base import Job

# Rounding to whole numbers adds about 2% of noise to values that span this much, and less to wider ones.
_LEAST_SPAN = 32


def with_npu_types(job: Job[Any], toolkit: int) -> Job[Any]:
    is_ready_file = job.build is None
    inputs = list(job.inputs)
    if not (is_ready_file and any(spec.dtype for spec in job.spec.inputs)):
        for index in _floats_for_8_bits(job):
            inputs[index] = _as_pixels(inputs[index], is_ready_file)
    if toolkit == 1 and len({one.dtype for one in inputs}) > 1:  # Its RKNNLite takes one type for all inputs.
        inputs = [converted(one, _to_floats, "float32") for one in job.inputs]
    return replace(job, inputs=inputs)


def conversion_warnings(job: Job[Any]) -> list[str]:
    """For the images that still go to RKNNLite as floats."""
    fix = "Give the rknn step the model's 'mean' and 'std'" if job.build else "Give it 'dtype: uint8'"
    return [
        f"input '{job.inputs[index].name or index}' is fed as {job.inputs[index].dtype}, so each sample includes "
        f"its conversion to 8 bits on the CPU. {fix}, with values that are pixels of 0 to 255."
        for index in _floats_for_8_bits(job)
    ]


def require_built_shapes(model: Model, inputs: list[Input]) -> None:
    """A dynamic model runs only the sets of shapes that it was built for."""
    sets = model.details.get("dynamic_shapes")
    if sets and (given := [list(one.shape) for one in inputs]) not in sets:
        fix = f"Give one of these, under 'inputs' or with --shape: {'; '.join(map(_listed, sets))}."
        raise InputError(f"{model.path.name} was not built for {_listed(given)}", fix)


def _listed(shapes: list[list[int]]) -> str:
    return " with ".join(map(str, shapes))


def _floats_for_8_bits(job: Job[Any]) -> list[int]:
    """The positions of the images that the job holds as floats, and the model as 8 bits."""
    precisions = job.model.details["input_precisions"]
    return [
        index
        for index, (one, precision) in enumerate(zip(job.inputs, precisions, strict=False))
        if precision == "8-bit" and one.dtype.startswith("float") and _is_an_image(one.shape)
    ]


def _is_an_image(shape: tuple[int, ...]) -> bool:
    return len(shape) == 4 and shape[3] in IMAGE_CHANNELS


def _as_pixels(one: Input, is_ready_file: bool) -> Input:
    if is_ready_file and one.data is None and one.range is None:
        return Converted(one.name, "uint8", one.shape, seed=one.seed, source=one, convert=_to_pixels, how="pixels")
    return converted(one, _to_pixels, "pixels") if _are_pixels(one.array()) else one


def _to_floats(array: Array) -> Array:
    return array.astype("float32")


def _to_pixels(array: Array) -> Array:
    rounded = array.round()
    if rounded.min() < 0 or rounded.max() > 255:
        problem = f"the model takes pixels of 0 to 255, and these run from {rounded.min():g} to {rounded.max():g}"
        raise InputError(problem, "Normalise the data as the rknn step says, or not at all for a ready .rknn file.")
    return rounded.astype("uint8")


def _are_pixels(array: Array) -> bool:
    rounded = array.round()
    if not (array.size and rounded.min() >= 0 and rounded.max() <= 255):
        return False
    return bool(np.ptp(array, axis=(0, 1, 2)).min() >= _LEAST_SPAN or np.allclose(array, rounded, atol=1e-3))
