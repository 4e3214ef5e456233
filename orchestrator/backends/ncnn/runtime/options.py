"""The `options` of an ncnn job."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from orchestrator.runtimes.base import RuntimeOptions
from orchestrator.spec.fields import Positive, choose

POWER_MODES = ("all", "little", "big")  # ncnn numbers them in this order.


def _power_mode(value: Any) -> str:
    by_number = {str(number): name for number, name in enumerate(POWER_MODES)}
    return choose(POWER_MODES, by_number.get(str(value), value))


class Options(RuntimeOptions):
    threads: Positive | None = Field(
        None, description="The CPU threads. Default: one for each big core, or each core that the job is confined to."
    )
    gpu: bool = Field(False, description="Run on the device's Vulkan GPU.")
    fp16: bool = Field(False, description="Compute in fp16 where the processor can. ncnn's own default is on.")
    power_mode: Annotated[str, BeforeValidator(_power_mode, json_schema_input_type=str | int)] | None = Field(
        None, description="Bind the threads to `all`, `little` or `big` cores, which ncnn numbers 0, 1 and 2."
    )
