"""A job's `evaluate:`, which scores the model on a data set."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo

from orchestrator.errors import suggest
from orchestrator.spec.fields import Count, ExistingPath, Positive, Problem, ShareOrZero
from orchestrator.spec.section import Section
from orchestrator.spec.steps import ImageOptions, function_path

METRICS = ("top1", "top5", "agreement")


def _metric(value: Any, info: ValidationInfo) -> Path | str:
    word = str(value).strip().lower().replace("-", "").replace("_", "")
    if word in METRICS:
        return word
    if ".py" not in word:
        raise Problem(f"unknown metric '{value}'", f"{suggest(word, METRICS)} Your own is file.py:function.")
    return function_path(value, info)


class _Scored(Section):
    data: ExistingPath = Field(description="A folder with a subfolder for each class, a list file, or an `.npz`.")
    metric: Annotated[Path | str, PlainValidator(_metric, json_schema_input_type=str)] = Field(
        "top1", description="`top1`, `top5`, `agreement` or `file.py:function`."
    )
    limit: Positive | None = Field(None, description="The most samples to score, spread over the data. Default: all.")
    max_drop: ShareOrZero | None = Field(
        None, description="Fail if the score is more than this below the reference's. One point is `1%` or `0.01`."
    )
    hold_out: Count = Field(0, description="Samples, spread over the data, to leave unscored for calibration.")
    output: Count = Field(0, description="The position of the output that scores the classes.")
    label_offset: int = Field(0, description="Added to each label, for a model whose class 0 is the background.")


class EvaluateSpec(ImageOptions, _Scored):
    @property
    def metric_name(self) -> str:
        return self.metric.name if isinstance(self.metric, Path) else self.metric


def _data_alone(value: Any) -> Any:
    return {"data": value} if isinstance(value, str | Path) else value


Evaluate = Annotated[EvaluateSpec, BeforeValidator(_data_alone, json_schema_input_type=EvaluateSpec | str)]
