"""A sweep on several lab PCs, each running a Dask worker.

The controller is the process of `orch run`: it keeps the plan, the task queue and the store. On each PC a `Station`
runs the sweep's own `DeviceRunner` for each device there, and relays to the controller what that runner asks of them.
"""

from __future__ import annotations

from contextlib import closing
from importlib.util import find_spec

from orchestrator.errors import InputError
from orchestrator.results.store import Store
from orchestrator.results.types import Run
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.plan import Plan
from orchestrator.sweep.scheduling.running import run_plan
from orchestrator.sweep.settings import Settings


def run_on_farm(plan: Plan, store: Store, observer: Observer, settings: Settings, scheduler: str) -> Run:
    """Run the plan through the Dask scheduler at this address."""
    if find_spec("distributed") is None:
        fix = "Install orch with its 'farm' extra: run `pip install '.[farm]'` in orch's folder."
        raise InputError("--scheduler needs Dask distributed, which is not installed", fix)
    from orchestrator.farm.cluster import Cluster

    with closing(Cluster(scheduler, plan.toolchains, observer)) as cluster:
        return run_plan(plan, store, observer, settings, cluster.make_runners)
