"""Plans for what a user asks: a playbook on an inventory, or one model on one device."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator import registry
from orchestrator.errors import InputError, collecting, raise_all
from orchestrator.results.store import Store
from orchestrator.results.types import Run
from orchestrator.runtimes.base import RuntimeOptions
from orchestrator.spec.document import Source, from_mapping
from orchestrator.spec.inventory import Inventory, load_inventory
from orchestrator.spec.playbook import BUILTIN, Playbook, load_playbook, make_playbook
from orchestrator.sweep.planning.comparable import with_equal_threads
from orchestrator.sweep.planning.lookup import (
    ARGUMENTS,
    DEFAULT_INVENTORY,
    default_url,
    device_at,
    find_device,
    has_default_inventory,
    is_url,
)
from orchestrator.sweep.planning.plan import Plan, make_plan

# Stored runs name this file as their playbook, so it must stay where it is for them to be resumed.
SMOKE_TEST = Path(__file__).parents[1] / "smoke.yaml"


def plan_run(inventory: Source, playbook: Source | None, devices: Sequence[str], jobs: Sequence[str]) -> Plan:
    errors: list[InputError] = []
    with collecting(errors):
        lab = load_inventory(inventory)
        playbook = (lab.playbook or SMOKE_TEST) if playbook is None else playbook
    if playbook is not None:
        with collecting(errors):
            book = load_playbook(playbook)
    raise_all(errors)
    return make_plan(lab, with_equal_threads(book), devices, jobs)


def plan_resume(store: Store, reference: str, inventory: Source | None, playbook: Source | None) -> Plan:
    """The plan of an earlier run, with the selectors that it had."""
    run = store.load(reference)
    record = store.plan_of(run.run_id)
    plan = _plan_again(run, inventory, playbook, record["devices"], record["jobs"])
    plan = plan.narrowed(list(map(tuple, record["only"]))) if record["only"] else plan
    return replace(plan, resumes=run.run_id)


def plan_rerun(store: Store, reference: str, inventory: Source | None, playbook: Source | None) -> Plan:
    """A new run of the jobs that failed in an earlier one, with the files as they are now."""
    run = store.load(reference)
    record = store.plan_of(run.run_id)
    if "tuning" in record:
        raise InputError(f"run {run.run_id} is a tuning, whose candidates cannot be judged apart", "Tune again.")
    failed = [result.identity for result in run.results if result.status == "failed"]
    plan = _plan_again(run, inventory, playbook, record["devices"], record["jobs"]).narrowed(failed)
    if not plan.tasks:
        raise InputError(f"no job that failed in run {run.run_id} is in the plan", "See `orch show`.")
    return replace(plan, rerun_of=run.run_id)


def _plan_again(
    run: Run, inventory: Source | None, playbook: Source | None, devices: list[str], jobs: list[str]
) -> Plan:
    inventory = inventory or run.inventory
    playbook = playbook or run.playbook
    if inventory is None or playbook is None:
        problem = f"run {run.run_id} was made by `orch bench` or from mappings, with no playbook or inventory file"
        raise InputError(problem, "Run that command again, or pass the same mappings again.")
    return plan_run(inventory, playbook, devices, jobs)


def plan_bench(
    job: Mapping[str, Any],
    device: str | None,
    inventory: Source | None,
    settings: Mapping[str, Any],
    notify: Callable[[str, str], None],
    profile: bool = False,
    against: object = None,
) -> Plan:
    """`job` holds a playbook's job keys. `settings` holds device keys, for a device that is not in an inventory."""
    jobs = {job_name(job): job}
    if against is None:
        return _plan_on(_playbook_of(jobs, profile), device, inventory, settings, notify)
    if job.get("matrix") or job.get("pool") or not job.get("model") or job.get("command"):
        raise InputError("--against compares one model with another", "Name both, with no matrix, pool or command.")
    old = {**job, "model": against}
    name = job_name(old)
    jobs = {f"{name}-old" if name in jobs else name: old, **jobs}
    return _plan_on(_playbook_of(jobs, profile), device, inventory, settings, notify).paired()


def _plan_on(
    book: Playbook,
    device: str | None,
    inventory: Source | None,
    settings: Mapping[str, Any],
    notify: Callable[[str, str], None],
) -> Plan:
    if device and inventory is None and not is_url(device) and not has_default_inventory():
        device = str(find_device(device, None).spec.url)
    if not is_url(device or "") and (inventory is not None or device):
        if settings:
            raise InputError(f"'{next(iter(settings))}' applies only to a device URL", "Set it in the inventory.")
        lab = load_inventory(DEFAULT_INVENTORY if inventory is None else inventory)
        return make_plan(lab, book, [device] if device else [])
    return make_plan(Inventory([device_at(default_url(notify) if device is None else device, settings)]), book)


def _playbook_of(jobs: Mapping[str, Any], profile: bool) -> Playbook:
    # Options under `defaults:` reach only the runtimes that have them, so each gets its own switch.
    switches = {one.profile_option: True for one in _all_options() if one.profile_option} if profile else {}
    document = {"defaults": {"options": switches}, "jobs": jobs}
    return with_equal_threads(make_playbook(from_mapping(document, ARGUMENTS.source), Path()))


def job_name(job: Mapping[str, Any]) -> str:
    """The job is named after its model, which one of the runtime's options may give instead."""
    options = job.get("options") or {}
    model = job.get("model")
    if not model:
        model = next(
            (options[name] for one in _all_options() for name in one.model_options if options.get(name)), "model"
        )
    model = str(model)
    name = model[len(BUILTIN) :] if model.lower().startswith(BUILTIN) else _name_of(Path(model).absolute())
    return name.removesuffix(".tar") or name


def _name_of(path: Path) -> str:
    is_stock = path.is_file() and any(path.name in one.stock_names for one in registry.formats().values())
    return (is_stock and Path(os.path.normpath(path)).parent.name) or path.stem


def _all_options() -> list[type[RuntimeOptions]]:
    return [runtime.options_type for runtime in registry.working_runtimes()]
