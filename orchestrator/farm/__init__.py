"""A sweep on several lab PCs, each running a Dask worker.

The controller is the process of `orch run`: it keeps the plan, the board and the store. On each PC a `Station` runs
the sweep's own `Worker` for each device there, and relays to the controller what that worker asks of them.
Dask is optional and slow to import, so it is imported only when a scheduler is named.
"""

from __future__ import annotations

from contextlib import closing
from importlib.util import find_spec

from orchestrator.errors import InputError
from orchestrator.results.store import Store
from orchestrator.results.types import Run
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.plan import Plan
from orchestrator.sweep.runner import run_plan
from orchestrator.sweep.settings import Settings


def run_anywhere(plan: Plan, store: Store, observer: Observer, settings: Settings, scheduler: str | None) -> Run:
    """Run the plan through the Dask scheduler at this address, or without one on this machine alone."""
    if scheduler is None:
        if far := next((task.device for task in plan.tasks if task.device.spec.worker), None):
            problem = f"{far.spec.where('worker')}: '{far.name}' is attached to the worker '{far.spec.worker}'"
            raise InputError(problem, "Use `orch run --scheduler ADDRESS`, or choose other devices with --device.")
        return run_plan(plan, store, observer, settings)
    if find_spec("distributed") is None:
        fix = "Install orch with its 'farm' extra: run `pip install '.[farm]'` in orch's folder."
        raise InputError("--scheduler needs Dask distributed, which is not installed", fix)
    from orchestrator.farm.cluster import Cluster

    with closing(Cluster(scheduler, plan.toolchains, observer)) as cluster:
        return run_plan(plan, store, observer, settings, cluster.staff)
