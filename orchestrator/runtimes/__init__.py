"""One module for each way of running a job. None of them does device I/O."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import Any

from orchestrator.runtimes.base import Runtime

# A job that names no runtime gets the first that takes its model's format.
_CLASSES = {
    "onnxruntime": "ort:OnnxRuntime",
    "paddle-lite": "paddle_lite:PaddleLite",
    "rknn": "rknn:Rknn",
    "ascend": "ascend:Ascend",
    "coreml": "coreml:CoreML",
    "command": "command:Command",
}


class _Runtimes(Mapping[str, Runtime[Any]]):
    """Imports each runtime when it is first asked for, since most sweeps use one or two."""

    def __getitem__(self, name: str) -> Runtime[Any]:
        runtime: Runtime[Any] = resolve_name(f"{__name__}.{_CLASSES[name]}")()
        return runtime

    def __iter__(self) -> Iterator[str]:
        return iter(_CLASSES)

    def __len__(self) -> int:
        return len(_CLASSES)


RUNTIMES = _Runtimes()
