"""What orch knows of a model, whatever its format."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class TensorInfo:
    """An input or output. A dimension that is a name or `None` is dynamic; `None` for the rest means unknown."""

    name: str
    dtype: str | None = None
    shape: tuple[int | str | None, ...] | None = None


@dataclass(frozen=True)
class Model:
    format: str
    path: Path
    files: dict[str, Path]  # all that a runtime needs, by path relative to the model's folder; the main file is first
    inputs: list[TensorInfo] | None = None  # None if the format does not tell
    outputs: list[TensorInfo] | None = None
    operators: Counter[str] = field(default_factory=Counter)
    parameters: int | None = None
    quantized: bool | None = None
    details: dict[str, Any] = field(default_factory=dict)
    loading: dict[str, Any] = field(default_factory=dict)  # the options with which its framework loaded it
