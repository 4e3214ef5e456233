"""Engines run a model inside the agent's process. Each module has a `create(job)` that returns one."""

from __future__ import annotations

import json
import os
import time
from abc import ABC, abstractmethod
from contextlib import contextmanager
from typing import Any, Iterator

OUT = ".orch/out"


class EngineError(Exception):
    """Becomes the result's `error`."""

    def __init__(self, code: str, message: str, fix: str) -> None:
        super().__init__(message)
        self.code, self.message, self.fix = code, message, fix


@contextmanager
def failing_as(code: str, doing: str, fix: str) -> Iterator[None]:
    """Vendor libraries raise exceptions with no common base, so all of them are caught."""
    try:
        yield
    except EngineError:
        raise
    except Exception as error:
        raise EngineError(code, f"{doing}: {str(error).strip() or type(error).__name__}", fix) from error


class Engine(ABC):
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.options: dict[str, Any] = job["options"]

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """The versions of the engine's own packages."""

    @abstractmethod
    def load(self) -> None:
        """Load the model. The time this takes is reported as `init`."""

    @abstractmethod
    def feed(self) -> None:
        """Put the inputs in place. This is not timed."""

    @abstractmethod
    def run(self) -> None:
        """One inference."""

    @abstractmethod
    def save_outputs(self) -> list[dict[str, Any]]:
        """Write the last inference's outputs with `save_tensor`."""

    def feed_again(self) -> None:
        """Put a data set's next sample in place. The inputs' files have changed, and their shapes have not."""
        self.feed()

    def timed_run(self) -> float:
        with failing_as("crashed", "inference failed", "Check that the inputs' shapes and values suit the model."):
            started = time.perf_counter()
            self.run()
            return (time.perf_counter() - started) * 1000

    def details(self) -> dict[str, Any]:
        """More for the report, gathered after the timing."""
        return {}

    def close(self) -> None:  # noqa: B027 (most engines have nothing to release)
        """Release what was acquired. Called on every path, even if `load` failed."""


def load_tensor(tensor: dict[str, Any]) -> Any:
    """One of `job["inputs"]`, as a numpy array."""
    import numpy as np

    return np.fromfile(tensor["file"], dtype=tensor["storage"]).reshape(tensor["shape"])


def save_tensor(index: int, name: str | None, dtype: str, shape: Any, data: bytes) -> dict[str, Any]:
    """Tensors travel as raw bytes, so that an engine needs no numpy and any dtype fits."""
    file = f"output-{index}.bin"
    with open(os.path.join(OUT, file), "wb") as stream:
        stream.write(data)
    return {"name": name, "dtype": dtype, "shape": [int(size) for size in shape], "file": file}


def save_array(index: int, name: str | None, array: Any) -> dict[str, Any]:
    """Write an output, and give the item that `save_outputs` returns for it."""
    if array.dtype.kind in "OSU":
        texts = [one.decode(errors="replace") if isinstance(one, bytes) else str(one) for one in array.flat]
        return save_tensor(index, name, "string", array.shape, json.dumps(texts).encode())
    return save_tensor(index, name, array.dtype.name, array.shape, array.tobytes())
