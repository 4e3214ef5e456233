"""The `rknn` runtime's options."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from orchestrator.backends.rknn.step import OnnxToRknn
from orchestrator.runtimes.base import RuntimeOptions
from orchestrator.spec.fields import Problem

AUTO, ALL = 0, 0xFFFF

_MASKS = {"auto": AUTO, "all": ALL, "0xffff": ALL, **{str(mask): mask for mask in (AUTO, 1, 2, 4, 3, 7, ALL)}}
_MASKS |= {"npu_core_0": 1, "npu_core_1": 2, "npu_core_2": 4, "npu_core_0_1": 3, "npu_core_0_1_2": 7}
_MASKS |= {"npu_core_auto": AUTO, "npu_core_all": ALL}
_NOT_OPTIONS = {
    "target": "Remove it: a board runs its own NPU, and orch builds for the chip that it finds.",
    "data_type": "Remove it: it is the type of the input's array. Set that with 'dtype' under 'inputs'.",
    "data_format": "Remove it: orch always gives the NPU its images as NHWC.",
}


def _mask(value: Any) -> int:
    if (mask := _MASKS.get(str(value).lower())) is None:
        raise Problem(
            f"'{value}' is no core mask", "Write auto, all, 1, 2 or 4 for one core, 3 for two, or 7 for three."
        )
    return mask


class Options(RuntimeOptions):
    profile_option = "profile"

    core_mask: Annotated[int, BeforeValidator(_mask)] = Field(
        AUTO,
        description="A bit for each core: 1, 2 or 4 for one, 3 for two, 7 for three; or `all`, or `auto`, which is 0. "
        "Names like `NPU_CORE_0_1` work too.",
    )
    context_per_core: bool = Field(
        False, description="Run a copy of the model on each core of the mask at once, for throughput."
    )
    profile: bool = Field(False, description="Time and place each layer, in a separate process after the timed one.")

    @classmethod
    def _fix_for(cls, key: str) -> str:
        if key in OnnxToRknn.model_fields and key != "target":
            return f"It decides how the model is built: write 'prepare: [{{rknn: {{{key}: ...}}}}]'."
        return _NOT_OPTIONS.get(key) or super()._fix_for(key)
