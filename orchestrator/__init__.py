"""Benchmark neural networks on phones and NPU boards, and know whether to believe the number.

The names in `__all__` are the public API. Every submodule but `plugin` is private.
"""

from importlib import import_module

TYPE_CHECKING = False  # Importing `typing` would delay the command's handling of Ctrl-C.

if TYPE_CHECKING:
    from orchestrator.api.baselines import list_baselines, remove_baseline, set_baseline
    from orchestrator.api.devices import connect, execute, list_devices, provision
    from orchestrator.api.running import bench, run
    from orchestrator.api.stored import compare, history, list_runs, load_run, report
    from orchestrator.api.tuning import tune
    from orchestrator.errors import InputError, OrchError
    from orchestrator.reports.events import Event
    from orchestrator.results.types import Result, Run

__all__ = [
    "Event",
    "InputError",
    "OrchError",
    "Result",
    "Run",
    "bench",
    "compare",
    "connect",
    "execute",
    "history",
    "list_baselines",
    "list_devices",
    "list_runs",
    "load_run",
    "provision",
    "remove_baseline",
    "report",
    "run",
    "set_baseline",
    "tune",
]

_MODULES = {
    "api.baselines": ["list_baselines", "remove_baseline", "set_baseline"],
    "api.devices": ["connect", "execute", "list_devices", "provision"],
    "api.running": ["bench", "run"],
    "api.stored": ["compare", "history", "list_runs", "load_run", "report"],
    "api.tuning": ["tune"],
    "errors": ["InputError", "OrchError"],
    "reports.events": ["Event"],
    "results.types": ["Result", "Run"],
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that `orch --help` does not wait for numpy and pydantic."""
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"orchestrator.{module}"), name)
    raise AttributeError(f"module 'orchestrator' has no attribute '{name}'")
