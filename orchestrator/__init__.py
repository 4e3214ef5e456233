"""Benchmark neural networks on phones and NPU boards, and know whether to believe the number.

The names in `__all__` are the public API. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from orchestrator.errors import InputError, OrchError

if TYPE_CHECKING:
    from orchestrator.api import bench, compare, list_devices, list_runs, load_run, run
    from orchestrator.results.types import Result, Run

__all__ = [
    "InputError",
    "OrchError",
    "Result",
    "Run",
    "bench",
    "compare",
    "list_devices",
    "list_runs",
    "load_run",
    "run",
]


def __getattr__(name: str) -> object:
    """Imports on first use, so that `orch --help` does not wait for numpy and pydantic."""
    if name not in __all__:
        raise AttributeError(f"module 'orchestrator' has no attribute '{name}'")
    return getattr(import_module("orchestrator.results.types" if name[0].isupper() else "orchestrator.api"), name)
