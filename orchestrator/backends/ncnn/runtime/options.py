"""The `options` of an ncnn job."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from orchestrator.plugin import Positive, RuntimeOptions, one_of

POWER_MODES = ("all", "little", "big")  # ncnn numbers them in this order.


def _named(value: Any) -> Any:
    by_number = {str(number): name for number, name in enumerate(POWER_MODES)}
    return by_number.get(str(value), value)


PowerMode = Annotated[str, one_of(*POWER_MODES), BeforeValidator(_named, json_schema_input_type=str | int)]


class Options(RuntimeOptions):
    threads: Positive | None = Field(
        None, description="The CPU threads. Default: one for each big core, or each core that the job is confined to."
    )
    gpu: bool = Field(False, description="Run on the device's Vulkan GPU.")
    fp16: bool = Field(False, description="Compute in fp16 where the processor can. ncnn's own default is on.")
    power_mode: PowerMode | None = Field(
        None, description="Bind the threads to `all`, `little` or `big` cores, which ncnn numbers 0, 1 and 2."
    )
