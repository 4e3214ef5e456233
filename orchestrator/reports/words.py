"""Values as short text, the same in every report."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from orchestrator.reports.labels import plain_params

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Names and logs come from users and devices, and must not be able to drive a terminal."""
    return text if text.isprintable() else _CONTROL.sub("\ufffd", text)


def job_label(job: str, params: Mapping[str, Any]) -> str:
    """How every report names a job to a reader, such as `net prepare=quantize:dynamic threads=2`."""
    return full_label(job, plain_params(params))


def full_label(job: str, params: Mapping[str, Any]) -> str:
    """With every value whole, as JSON unless it is text."""
    return " ".join([job, pairs(params)]).strip()


def jobs_compared(count: int) -> str:
    return f"{count} job{'' if count == 1 else 's'} compared"


def pairs(values: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in values.items())


def number(value: float | None) -> str:
    """Three or four significant digits, and a dash for what was not measured."""
    if value is None:
        return "-"
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}" if abs(value) >= 1 else f"{value:.3g}"


def change_interval(low: float, high: float | None) -> str:
    """Few and noisy launches can put the upper end at millions of per cent, whose digits say nothing."""
    return f"{low:+.1%} to {'over +1000%' if high is None or high > 10 else format(high, '+.1%')}"


def size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"
