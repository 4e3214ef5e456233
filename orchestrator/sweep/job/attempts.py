"""The three ways to try a task: alone, in turns with another, or in turns with the baseline's stored files."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from orchestrator.devices.bundle.pinning import LOCK_CLOCKS
from orchestrator.errors import InputError, JobError
from orchestrator.results.changes import changes_of_device
from orchestrator.results.types import Pairing, Result
from orchestrator.runtimes.base import Binding
from orchestrator.sweep.context import Context
from orchestrator.sweep.device.keeper import SessionKeeper
from orchestrator.sweep.job.pairs import launch_in_pairs
from orchestrator.sweep.job.stage import StagedJob
from orchestrator.sweep.job.trial import Trial
from orchestrator.sweep.planning.plan import Task
from orchestrator.sweep.verdicts.summary import summarise


def try_alone(trial: Trial, judge_later: Callable[[StagedJob], bool] = lambda _: False) -> None:
    """If `judge_later` says so, the trial is left `unjudged`."""
    with closing(trial):
        trial.stage()
        trial.launch_alone()
        trial.evaluate()
        if trial.job and judge_later(trial.job):
            trial.leave_device()
        else:
            trial.judge()


def try_in_pairs(old: Trial, new: Trial, context: Context) -> None:
    """If one of them fails, the other still gets its result."""
    with closing(old), closing(new):
        old.stage()
        if not old.fault:
            new.stage()
        are_paired = launch_in_pairs(old, new, Pairing(run_id=context.run_id, threshold=context.settings.threshold))
        for trial in (old, new):
            if fault := old.fault or new.fault:
                if trial.result.status == "ok":
                    trial.fail(fault)
            elif not are_paired:
                trial.launch_alone()
            trial.evaluate()
            trial.judge()


def try_against_stored(new: Trial, earlier: Result, keeper: SessionKeeper, context: Context) -> None:
    """If the files of the `earlier` result cannot be run, the job runs alone, with a warning."""
    baseline = context.settings.baseline
    assert baseline is not None
    tests = sum(1 + len(result.metrics) for result in baseline.results)
    pairing = Pairing(run_id=baseline.run_id, threshold=context.settings.threshold, jobs=tests)
    with closing(new):
        new.stage()
        if not new.job:
            return
        with (
            tempfile.TemporaryDirectory(prefix=".baseline-", dir=new.artifacts) as logs,
            closing(Trial(new.task, Path(logs), keeper, context)) as stored,
        ):
            stored.stage(partial(_stage_stored, new.job.binding, earlier))
            are_paired = launch_in_pairs(stored, new, pairing)
            if are_paired and stored.job:
                summarise(stored.result, stored.job.measurements, stored.job.spec)
                pairing.changed = changes_of_device(earlier, stored.result)
        if stored.fault:
            new.fail(stored.fault)
            new.fault = stored.fault
        elif not are_paired:
            if error := stored.result.error:
                new.result.warnings.append(f"it was not paired with the baseline's files: {error.message}")
            new.launch_alone()
        new.evaluate()
        new.judge()


def _stage_stored(
    today: Binding, earlier: Result, task: Task, keeper: SessionKeeper, context: Context, result: Result
) -> StagedJob:
    """Today's binding reads the launches, so the runtime must be the same."""
    if earlier.runtime != task.runtime.name:
        raise JobError("bad-input", f"they are for {earlier.runtime}", "")
    try:
        stored = context.stored_bundle(task, context)
    except InputError as error:
        raise JobError("bad-input", "the store no longer holds them all", "") from error
    bundle = replace(stored, collect=today.bundle.collect, secret_env=today.bundle.secret_env)
    # The stored command does its own pinning, to the cores that it had then.
    as_stored = {"cores": earlier.settings.get("cores", []), "lock_clocks": LOCK_CLOCKS in bundle.files}
    as_stored["duration"] = earlier.settings.get("duration")  # It runs for that long, which its deadline must allow.
    # It cannot be expected to give a metric that was added since.
    metrics = {name: metric for name, metric in today.job.spec.metrics.items() if name in earlier.metrics}
    job = replace(today.job, spec=today.job.spec.model_copy(update={**as_stored, "metrics": metrics}))
    session = keeper.session()
    result.facts = session.facts
    context.step(task, "syncing the baseline's files")
    folder = session.workspace.stage(bundle, lambda *_: context.stop_if_cancelled())
    return StagedJob(task, replace(today, job=job, bundle=bundle), folder, keeper, context, result)
