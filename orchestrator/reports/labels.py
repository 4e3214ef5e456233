"""The values of a matrix as short, plain text, even one as long as a whole list of inputs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.host.cache import key_of

_LONGEST = 32
_DIGITS = 6


def plain_params(params: Mapping[str, Any]) -> dict[str, str]:
    return {axis: plain_value(short_value(value), axis) for axis, value in params.items()}


def short_value(value: Any) -> Any:
    """The value, or its gist and a hash. It depends on no other value, so a job has one label in every run."""
    if len(value if isinstance(value, str) else json.dumps(value)) <= _LONGEST:
        return value
    gist = re.sub(r"\s+", "_", ",".join(dict.fromkeys(_telling_parts(value))))
    return f"{gist[: _LONGEST - _DIGITS - 1]}~{key_of(value)[:_DIGITS]}"


def plain_value(value: Any, name: str = "") -> str:
    """The value without JSON's punctuation, such as `quantize:dynamic` or `1x3x224x224` if it is named a shape."""
    if isinstance(value, dict) and value:
        return ",".join(f"{key}:{plain_value(item, key)}" for key, item in value.items())
    if isinstance(value, list) and value:
        is_shape = name.endswith("shape") and all(type(item) is int for item in value)
        return ("x" if is_shape else "+").join(map(plain_value, value))
    return value if isinstance(value, str) else "none" if value in ([], {}, None) else json.dumps(value)


def _telling_parts(value: Any) -> Iterator[str]:
    """What tends to differ between the values of one axis: shapes, steps, settings and the names of files."""
    if isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, dict):
                yield key
            if key != "name":
                yield from _telling_parts(item)
    elif isinstance(value, list) and value and all(isinstance(item, int) for item in value):
        yield "x".join(map(str, value))
    elif isinstance(value, list):
        for item in value:
            yield from _telling_parts(item)
    else:
        yield str(value).rstrip("/").rpartition("/")[2]
