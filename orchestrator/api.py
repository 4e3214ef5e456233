"""The public functions. Each does what the command of the same purpose does, and prints nothing."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from orchestrator.farm import run_anywhere
from orchestrator.results.comparison import THRESHOLD, compare_runs
from orchestrator.results.store import Store
from orchestrator.results.types import Comparison, DeviceStatus, Run, RunSummary
from orchestrator.spec.inventory import load_inventory
from orchestrator.sweep import requests
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.settings import Settings
from orchestrator.sweep.survey import survey


def run(
    playbook: str | Path | None = None,
    *,
    inventory: str | Path = requests.DEFAULT_INVENTORY,
    devices: str | Sequence[str] = (),
    jobs: str | Sequence[str] = (),
    store: str | Path | None = None,
    verify: bool = False,
    scheduler: str | None = None,
) -> Run:
    """Run a playbook on an inventory's devices. A job that fails is a result; bad input raises `InputError`."""
    plan = requests.plan_run(Path(inventory), _path(playbook), _many(devices), _many(jobs))
    with Store(store, create=True) as opened:
        return run_anywhere(plan, opened, Observer(), Settings(verify=verify), scheduler)


def bench(
    model: str | Path,
    *,
    device: str | None = None,
    inventory: str | Path | None = None,
    store: str | Path | None = None,
    verify: bool = False,
    **job: Any,
) -> Run:
    """Benchmark one model. `device` is a URL or a name in the inventory; other keywords are a playbook's job keys."""
    plan = requests.plan_bench({"model": model, **job}, device, _path(inventory), {}, Observer())
    with Store(store, create=True) as opened:
        return run_anywhere(plan, opened, Observer(), Settings(verify=verify), None)


def list_devices(inventory: str | Path | None = None) -> list[DeviceStatus]:
    """Reach each device of an inventory; without one, this machine and the attached phones."""
    return survey(load_inventory(Path(inventory)).devices if inventory else requests.discover(), Observer())


def list_runs(*, store: str | Path | None = None) -> list[RunSummary]:
    """The stored runs, newest first."""
    with Store(store) as opened:
        return opened.runs()


def load_run(run: str = "latest", *, store: str | Path | None = None) -> Run:
    """A stored run, by its id, a unique prefix of it, or `latest`."""
    with Store(store) as opened:
        return opened.load(run)


def compare(
    base: str, new: str = "latest", *, threshold: float = THRESHOLD, store: str | Path | None = None
) -> Comparison:
    """Compare two stored runs. `threshold` is a share: 0.05 is 5%."""
    with Store(store) as opened:
        return compare_runs(opened.load(base), opened.load(new), threshold)


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path)


def _many(selectors: str | Sequence[str]) -> Sequence[str]:
    return [selectors] if isinstance(selectors, str) else selectors
