"""A job's own metrics: where each number is found, and which way is better."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, model_validator

from orchestrator.spec.fields import Problem, Text, one_of
from orchestrator.spec.section import Section


def _one_file(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts or path.parts[0] == ".orch":
        raise Problem(f"'{name}' is not one of the job's own files", "Have the job write it in its own folder.")
    if re.search(r"[*?]", name):
        raise Problem(f"'{name}' has a wildcard", "Name one file.")
    return str(path)


def _pattern(text: str) -> str:
    try:
        groups = re.compile(text).groups
    except (re.error, OverflowError, RecursionError) as error:
        raise Problem(
            f"this is not a regular expression: {error}", "Put a backslash before a literal ( or [."
        ) from None
    if groups > 1:
        raise Problem(f"it has {groups} groups", "Keep the one around the number, and write the others as (?:...).")
    return text


class MetricSpec(Section):
    file: Annotated[Text, AfterValidator(_one_file)] | None = Field(
        None, description="A file that each launch writes in the job's folder: JSON, JSON lines, or text for `regex`."
    )
    path: Text | None = Field(
        None, description="Where the number is in the JSON, such as `runs.0.rate`. Default: the metric's name."
    )
    regex: Annotated[Text, AfterValidator(_pattern)] | None = Field(
        None, description="A Python regular expression with a group around the number. It searches `file`, or the log."
    )
    unit: Text | None = Field(None, description="A label for reports, such as `ms`.")
    better: Annotated[Literal["higher", "lower"], one_of("higher", "lower")] = Field(
        description="`higher` or `lower`: the direction of an improvement."
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> MetricSpec:
        if not (self.file or self.regex):
            raise Problem("it does not say where the number is", "Add 'file' for JSON, or 'regex' for the log.")
        if self.regex and self.path:
            raise Problem("it has both 'path' and 'regex'", "Keep 'path' for JSON, or 'regex' for other text.")
        return self


def files_of(metrics: Mapping[str, MetricSpec]) -> list[str]:
    return list(dict.fromkeys(metric.file for metric in metrics.values() if metric.file))
