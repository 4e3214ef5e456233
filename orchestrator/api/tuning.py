"""Searching for the best variant of a model on each device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

from orchestrator.api.values import PathLike, PerInput, dims_from, given, inputs_from, seconds, share
from orchestrator.api.verbose import logging_commands
from orchestrator.debug.status import statuses
from orchestrator.errors import InputError
from orchestrator.reports.events import OnEvent, observer_for
from orchestrator.results.store import Store
from orchestrator.results.types import Facts, Run
from orchestrator.spec.document import Source, from_mapping
from orchestrator.spec.inventory import Inventory, load_inventory
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.lookup import (
    ARGUMENTS,
    DEFAULT_INVENTORY,
    default_url,
    device_at,
    find_device,
    has_default_inventory,
    is_url,
)
from orchestrator.sweep.planning.preview import PlannedJobs, planned_jobs
from orchestrator.sweep.planning.secret_names import warn_of_plain_secrets
from orchestrator.sweep.settings import WAIT_S, Settings
from orchestrator.sweep.tuning.planning import Planner, Request, TuningPlan
from orchestrator.sweep.tuning.playbook import write_playbook
from orchestrator.sweep.tuning.running import run_tuning

MAX_DROP = 0.01
BUDGET_S = 1800


@overload
def tune(model: PathLike, *, dry_run: Literal[False] = False, **flags: Any) -> Run: ...
@overload
def tune(model: PathLike, *, dry_run: bool, **flags: Any) -> Run | PlannedJobs: ...
def tune(
    model: PathLike,
    *,
    inventory: Source | None = None,
    device: str | Sequence[str] = (),
    devices: str | Sequence[str] = (),
    data: PathLike | None = None,
    evaluate: Mapping[str, Any] | None = None,
    max_drop: float | str = MAX_DROP,
    reference: PathLike | None = None,
    budget: float | str = BUDGET_S,
    output: PathLike | None = None,
    runtime: str | Sequence[str] = (),
    shape: PerInput = None,
    dim: PerInput = None,
    input: PerInput = None,
    wait: float | str = WAIT_S,
    dry_run: bool = False,
    verify: bool = False,
    store: PathLike | None = None,
    verbose: bool = False,
    progress: OnEvent | None = None,
    **job: Any,
) -> Run | PlannedJobs:
    """Find the best variant of a model on each device, as `orch tune` does. The run's `tuning` has the answers.

    `device` and `devices` both take selectors or URLs. `evaluate` holds further keys for `data`, such as `mean`.
    Other keywords are job keys for every variant, such as `env`. To resume a tuning, pass it to `run`.
    """
    observer = observer_for(progress)
    scoring = {**(evaluate or {}), **given(data=data)}
    if scoring and "data" not in scoring:
        raise InputError("--evaluate says how to score, and there is no data", "Add --data PATH.")
    if "max_drop" in scoring:
        raise InputError("'max_drop' has a flag of its own", "Use --max-drop.")
    flags = given(model=model, inputs=inputs_from(shape=shape, data=input), dims=dims_from(dim), evaluate=scoring)
    if reference is not None:
        flags["check"] = {"reference": reference}
    if twice := sorted(flags.keys() & job.keys()):
        raise InputError(f"'{twice[0]}' is given twice", "Keep either that key, or the keywords that set it.")
    selectors = [*_listed(device), *_listed(devices)]
    request = Request(
        job=from_mapping({**job, **flags}, ARGUMENTS.source),
        folder=Path.cwd(),
        runtimes=[name.strip().lower() for names in _listed(runtime) for name in names.split(",")],
        max_drop=_checked_drop(max_drop),
        budget_s=_checked_budget(budget),
        output=None if output is None else Path(output).expanduser().absolute(),
        urls=_urls(selectors, inventory, observer),
    )
    settings = Settings(verify=verify, wait=seconds(wait))
    planner = _planner(request, inventory, selectors)
    if planner.data and not planner.data.evaluate:
        observer.notice("host", "the data cannot be scored: it has no labels, and the model is no classifier")
    with logging_commands(verbose):
        variants = {}
        for one, status in zip(planner.devices, statuses(planner.devices, observer), strict=True):
            facts = status.facts
            if status.error and dry_run:
                observer.notice(one.name, f"{status.error.message}; its candidates are guessed from the inventory")
                facts = Facts(os="android" if one.spec.url.scheme == "adb" else "linux", workdir="")
            variants[one.name] = planner.variants_on(one, facts, observer.notice)
        return _carry_out(planner.plan(variants), store, observer, settings, dry_run=dry_run)


def resume_tuning(
    run: Run, inventory: Source | None, store: PathLike | None, observer: Observer, settings: Settings, *, dry_run: bool
) -> Run | PlannedJobs:
    with Store(store) as opened:
        record = opened.plan_of(run.run_id)
    request = Request.model_validate(record["tuning"])
    if not (request.urls or inventory or run.inventory):
        raise InputError(f"run {run.run_id} was made from a mapping of devices", "Pass it again as `inventory`.")
    tuning = _planner(request, inventory or run.inventory, record["devices"]).plan(request.variants)
    tuning = replace(tuning, plan=replace(tuning.plan, resumes=run.run_id))
    return _carry_out(tuning, store, observer, settings, dry_run=dry_run)


def _carry_out(
    tuning: TuningPlan, store: PathLike | None, observer: Observer, settings: Settings, *, dry_run: bool
) -> Run | PlannedJobs:
    plan = tuning.plan
    warn_of_plain_secrets(plan, observer.notice)
    if dry_run:
        refusals = [tuning.refused.get(task.position) for task in plan.tasks]
        jobs = zip(planned_jobs(plan), refusals, strict=True)
        return [job | {"refused": error and error.message} for job, error in jobs]
    observer.planned(plan)
    with Store(store, create=True) as opened:
        run = run_tuning(tuning, opened, observer, settings)
    if output := tuning.request.output:
        is_written = write_playbook(output, tuning, run)
        observer.notice("host", f"the winners are in {output}" if is_written else f"no winner to write to {output}")
    return run


def _planner(request: Request, inventory: Source | None, selectors: Sequence[str]) -> Planner:
    if request.urls:
        return Planner(request, Inventory(list(map(device_at, request.urls))), [])
    return Planner(request, load_inventory(DEFAULT_INVENTORY if inventory is None else inventory), selectors)


def _urls(selectors: Sequence[str], inventory: Source | None, observer: Observer) -> list[str]:
    """Of the devices, unless they are an inventory's."""
    if not any(map(is_url, selectors)) and (inventory is not None or has_default_inventory()):
        return []
    if inventory is not None:
        raise InputError("--device is a URL, and there is an inventory", "Give the device's name, or leave out one.")
    urls = [one if is_url(one) else str(find_device(one, None).spec.url) for one in selectors]
    if len({device_at(url).name for url in urls}) < len(urls):
        raise InputError("two of the devices have the same host", "Name them in an inventory.")
    return urls or [default_url(observer.notice)]


def _listed(values: str | Sequence[str] | None) -> list[str]:
    return [values] if isinstance(values, str) else list(values or [])


def _checked_drop(max_drop: float | str) -> float:
    if not 0 <= (drop := share(max_drop) if isinstance(max_drop, str) else max_drop) <= 1:
        raise InputError(f"the largest drop is {max_drop}", "Give 0% to 100%. As a number, one point is 0.01.")
    return drop


def _checked_budget(budget: float | str) -> float:
    if not 0 < (budget_s := seconds(budget)) < float("inf"):
        raise InputError(f"the budget is {budget}", "Give a time above 0, such as 10m.")
    return budget_s
