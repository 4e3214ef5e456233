"""The job keys that say when a number is good enough: heat, other work, stability and budgets."""

from __future__ import annotations

from typing import Annotated

from pydantic import ConfigDict, Field, FiniteFloat

from orchestrator.spec.fields import Count, Share, Wait
from orchestrator.spec.section import Section

Celsius = Annotated[float, Field(gt=0, le=200)]
Amount = Annotated[float, Field(gt=0)]


class ThermalSpec(Section):
    hot: Celsius = Field(80, description="A launch that reaches this many °C counts as throttled.")
    start_below: Celsius | None = Field(None, description="Wait for this many °C before a launch. Default: `hot` - 10.")
    wait: Wait = Field(120, description="The longest wait before each launch, in seconds or as `5m`.")
    retries: Count | None = Field(None, description="Throttled launches to repeat. Default: 2, or 0 for a `command`.")
    min_battery: Annotated[Count, Field(le=100)] = Field(15, description="The least charge, in percent, to launch at.")

    @property
    def start_limit(self) -> float:
        return self.start_below or self.hot - 10


class LoadSpec(Section):
    retries: Count | None = Field(
        None, description="Busy launches to repeat. Default: as many as `launches`, or 0 for a `command`."
    )


class StabilitySpec(Section):
    within: Share | None = Field(
        None, description="Add launches until the confidence interval is within this, such as `2%`, of the average."
    )
    budget: Wait = Field(
        300, description="Stop adding them, or pairs, once the job has run this long, in seconds or as `5m`."
    )


class BudgetSpec(Section):
    """Any other key names one of the job's own metrics."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, FiniteFloat]

    avg_ms: Amount | None = Field(None, description="The most that the average latency may be.")
    p99_ms: Amount | None = Field(None, description="The most that the 99th percentile may be.")
    init_ms: Amount | None = Field(None, description="The most that loading the model may take.")
    memory_mb: Amount | None = Field(None, description="The most that the peak memory may be.")
