"""Running a playbook, or one model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from orchestrator.api.baselines import baseline_for, own_baseline
from orchestrator.api.values import AnyRun, PathLike, PerInput, dims_from, given, inputs_from, run_id, seconds, share
from orchestrator.api.verbose import logging_commands
from orchestrator.errors import InputError
from orchestrator.reports.events import OnEvent, observer_for
from orchestrator.results.baselines import NONE_YET, Subject, made_with
from orchestrator.results.comparison import THRESHOLD, compare_runs, compare_within
from orchestrator.results.store import Store
from orchestrator.results.types import Run
from orchestrator.runtimes.command_line import job_from
from orchestrator.spec.document import Source
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.lookup import DEFAULT_INVENTORY, named_in
from orchestrator.sweep.planning.plan import Plan
from orchestrator.sweep.planning.planners import plan_bench, plan_rerun, plan_resume, plan_run
from orchestrator.sweep.planning.preview import PlannedJobs, planned_jobs
from orchestrator.sweep.planning.secret_names import warn_of_plain_secrets
from orchestrator.sweep.scheduling.running import Interrupted, run_plan
from orchestrator.sweep.settings import WAIT_S, Settings

if TYPE_CHECKING:
    from typing_extensions import Unpack

_SAY_WHAT_TO_RUN = {"command", "matrix", "options"}


class _RunKeywords(TypedDict, total=False):
    """A type checker sees only the overloads of `run`, so they need its keywords too."""

    inventory: Source | None
    devices: str | Sequence[str]
    jobs: str | Sequence[str]
    resume: AnyRun | None
    rerun_failed: AnyRun | None
    scheduler: str | None
    wait: float | str
    baseline: AnyRun | None
    threshold: float | str
    fail_on_drift: bool
    verify: bool
    store: PathLike | None
    verbose: bool
    progress: OnEvent | None


@overload
def run(playbook: Source | None = None, *, dry_run: Literal[False] = False, **flags: Unpack[_RunKeywords]) -> Run: ...
@overload
def run(playbook: Source | None = None, *, dry_run: bool, **flags: Unpack[_RunKeywords]) -> Run | PlannedJobs: ...
def run(
    playbook: Source | None = None,
    *,
    inventory: Source | None = None,
    devices: str | Sequence[str] = (),
    jobs: str | Sequence[str] = (),
    resume: AnyRun | None = None,
    rerun_failed: AnyRun | None = None,
    scheduler: str | None = None,
    wait: float | str = WAIT_S,
    baseline: AnyRun | None = None,
    threshold: float | str = THRESHOLD,
    fail_on_drift: bool = False,
    dry_run: bool = False,
    verify: bool = False,
    store: PathLike | None = None,
    verbose: bool = False,
    progress: OnEvent | None = None,
) -> Run | PlannedJobs:
    """Run a playbook on an inventory's devices, as `orch run` does. Each is a YAML file or a mapping.

    A job that fails is a result, and bad input raises `InputError`. With a `baseline`, the run has a `comparison`.
    """
    if resume and rerun_failed:
        raise InputError("--resume and --rerun-failed cannot be combined", "Resume first, then rerun what failed.")
    devices = [devices] if isinstance(devices, str) else list(devices)
    jobs = [jobs] if isinstance(jobs, str) else list(jobs)
    with Store(store) as opened:
        if resume and "tuning" in opened.plan_of(opened.find(run_id(resume))):
            from orchestrator.api.tuning import resume_tuning

            if playbook or devices or jobs or scheduler or baseline or fail_on_drift:
                problem = "a tuning is resumed as it was started, with no playbook, selector, scheduler or baseline"
                raise InputError(problem, "Leave those out.")
            stopped = opened.load(run_id(resume))
            settings = Settings(verify=verify, wait=seconds(wait))
            with logging_commands(verbose):
                return resume_tuning(stopped, inventory, store, observer_for(progress), settings, dry_run=dry_run)
        # A resumed run must meet the gate that it was started with.
        note = made_with(opened, opened.find(run_id(resume))) if resume and not baseline else None
        if fail_on_drift and not (baseline or note):
            fix = "Add --baseline, such as --baseline latest."
            raise InputError("--fail-on-drift has nothing to compare with", fix)
        if resume:
            plan = plan_resume(opened, run_id(resume), inventory, playbook)
        elif rerun_failed:
            plan = plan_rerun(opened, run_id(rerun_failed), inventory, playbook)
        else:
            plan = plan_run(DEFAULT_INVENTORY if inventory is None else inventory, playbook, devices, jobs)
        subject = Subject(plan.playbook, {task.job.name for task in plan.tasks}, plan.resumes or plan.rerun_of)
        base = baseline_for(opened, baseline, subject) if baseline else None
        if note:
            base = own_baseline(opened, note)
            threshold = note.threshold if share(threshold) == THRESHOLD else threshold
            fail_on_drift = fail_on_drift or note.fail_on_drift
    settings = Settings(verify, base, share(threshold), seconds(wait), fail_on_drift)
    if (devices and devices != plan.device_selectors) or (jobs and jobs != plan.job_selectors):
        raise InputError("--device and --job differ from those of the earlier run", "Leave them out; they are stored.")
    if baseline and base is None:
        observer_for(progress).notice("host", NONE_YET)
    warn_of_plain_secrets(plan, observer_for(progress).notice)
    if dry_run:
        return planned_jobs(plan)
    with logging_commands(verbose):
        return _carry_out(plan, store, observer_for(progress), settings, scheduler)


@overload
def bench(
    model: PathLike | None = None,
    *,
    device: str | None = None,
    inventory: Source | None = None,
    verify: bool = False,
    store: PathLike | None = None,
    dry_run: Literal[False] = False,
    **flags: Any,
) -> Run: ...
@overload
def bench(model: PathLike | None = None, *, dry_run: bool, **flags: Any) -> Run | PlannedJobs: ...
def bench(
    model: PathLike | None = None,
    *,
    command_line: str | Sequence[str] = (),
    device: str | None = None,
    inventory: Source | None = None,
    kit: PathLike | None = None,
    accelerator: str | None = None,
    python: PathLike | None = None,
    shape: PerInput = None,
    data: PerInput = None,
    dtype: PerInput = None,
    dim: PerInput = None,
    threads: int | None = None,
    profile: bool = False,
    no_check: bool = False,
    reference: PathLike | None = None,
    against: PathLike | None = None,
    threshold: float | str = THRESHOLD,
    max_time: float | str | None = None,
    wait: float | str = WAIT_S,
    dry_run: bool = False,
    verify: bool = False,
    store: PathLike | None = None,
    verbose: bool = False,
    progress: OnEvent | None = None,
    **job: Any,
) -> Run | PlannedJobs:
    """Benchmark one model, as `orch bench` does. Other keywords are a playbook's job keys, such as `options`.

    `device` is a URL or a name in the inventory. `command_line` is what the command takes after `--`.
    With `against`, that model is launched in turns with this one, and the run has a `comparison`.
    """
    pasted, pasted_url = job_from(command_line, Path(kit) if kit else None)
    device = device or (pasted_url and named_in(inventory, pasted_url))
    if model is None and not pasted.keys() & {"model", "options"} and not job.keys() & _SAY_WHAT_TO_RUN:
        raise InputError("there is no model", "Name one, such as builtin:mobilenet_v1, or paste its flags after --.")
    inputs = inputs_from(shape=shape, data=data, dtype=dtype)
    if inputs and job.get("inputs"):
        raise InputError("the inputs are given twice", "Keep either 'inputs', or 'shape', 'data' and 'dtype'.")
    flags = given(model=model, inputs=inputs, options=given(threads=threads), check=False if no_check else None)
    flags |= given(dims=dims_from(dim))
    if reference is not None:
        if no_check or job.get("check") is False:
            raise InputError("a reference is given, and the check is turned off", "Leave one of them out.")
        flags["check"] = {"reference": reference}
    if max_time is not None:
        if against is None:
            raise InputError("--max-time limits a comparison in pairs", "Add --against MODEL, or leave it out.")
        flags["stability"] = {"budget": seconds(max_time)}
    observer = observer_for(progress)
    device_keys = given(python=python, accelerator=accelerator, kit=kit)
    plan = plan_bench(_merged(pasted, job, flags), device, inventory, device_keys, observer.notice, profile, against)
    settings = Settings(verify=verify, threshold=share(threshold), wait=seconds(wait))
    warn_of_plain_secrets(plan, observer.notice)
    if dry_run:
        return planned_jobs(plan)
    with logging_commands(verbose):
        return _carry_out(plan, store, observer, settings, None)


def _merged(*jobs: Mapping[str, Any]) -> dict[str, Any]:
    """A later value wins, and a later mapping is laid over an earlier one."""
    merged: dict[str, Any] = {}
    for job in jobs:
        for key, value in job.items():
            both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = {**merged[key], **value} if both else value
    return merged


def _carry_out(
    plan: Plan, store: PathLike | None, observer: Observer, settings: Settings, scheduler: str | None
) -> Run:
    def compared(run: Run) -> Run:
        if base := settings.baseline:
            run.comparison = compare_runs(base, run, settings.threshold, fail_on_drift=settings.fail_on_drift)
        else:
            run.comparison = compare_within(run, settings.threshold)
        return run

    observer.planned(plan)
    with Store(store, create=True) as opened:
        try:
            if scheduler is None:
                return compared(run_plan(plan, opened, observer, settings))
            from orchestrator.farm import run_on_farm

            return compared(run_on_farm(plan, opened, observer, settings, scheduler))
        except Interrupted as interrupted:
            compared(interrupted.run)
            raise
