"""Naming a run, and finding the baseline that an argument stands for."""

from __future__ import annotations

import logging

from orchestrator.api.values import AnyRun, PathLike, run_id
from orchestrator.errors import InputError
from orchestrator.results.baselines import NONE_YET, MadeWith, Subject, find_baseline, made_with, resolve
from orchestrator.results.comparison import THRESHOLD, compare_runs, compare_within
from orchestrator.results.reruns import folded
from orchestrator.results.store import Store
from orchestrator.results.types import Baseline, Comparison, Run

_log = logging.getLogger("orch")


def set_baseline(name: str, run: AnyRun, *, store: PathLike | None = None) -> Baseline:
    """Give a run a name, or move the name to it. `latest` is the newest finished run, with its reruns folded in."""
    with Store(store) as opened:
        run_ids = resolve(opened, run_id(run))
        if not run_ids:
            raise InputError(f"no finished run in {opened.folder}", "See `orch runs`, or name a store with --store.")
        opened.names.set(name, run_ids)
    return Baseline(name=name, run_id=run_ids[0], reruns=run_ids[1:])


def list_baselines(*, store: PathLike | None = None) -> list[Baseline]:
    """The named runs, in the order of their names."""
    with Store(store) as opened:
        return [Baseline(name=name, run_id=ids[0], reruns=ids[1:]) for name, ids in opened.names.all().items()]


def remove_baseline(name: str, *, store: PathLike | None = None) -> None:
    """Forget a name. Its run stays until `orch clean` deletes it."""
    with Store(store) as opened:
        opened.names.remove(name)


def baseline_for(store: Store, baseline: AnyRun, subject: Subject) -> Run | None:
    return baseline if isinstance(baseline, Run) else find_baseline(store, run_id(baseline), subject)


def own_baseline(store: Store, note: MadeWith) -> Run | None:
    try:
        return folded(store, note.run_ids)
    except InputError as error:
        _log.warning("the run's baseline is gone, so nothing is compared: %s. Give one with --baseline.", error.message)
        return None


def against_given(store: Store, run: Run, baseline: AnyRun, threshold: float | None) -> Comparison | None:
    base = baseline_for(store, baseline, Subject.of(run))
    if base is None:
        _log.warning("%s", NONE_YET)
        return None
    return compare_runs(base, run, THRESHOLD if threshold is None else threshold)


def against_own(store: Store, run: Run, threshold: float | None) -> Comparison | None:
    """The comparison with the baseline that the run was made with, at the run's own threshold by default."""
    if run.comparison and threshold in (None, run.comparison.threshold):
        return run.comparison
    note = made_with(store, run.run_id)
    if note is None:
        return compare_within(run, threshold)
    base = own_baseline(store, note)
    if base is None:
        return None
    return compare_runs(base, run, note.threshold if threshold is None else threshold, fail_on_drift=note.fail_on_drift)
