"""Which run a baseline stands for, and which baseline a run was made with."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.results.reruns import Reruns, folded
from orchestrator.results.store import Store, path_text
from orchestrator.results.types import Comparison, Run, RunInfo

NONE_YET = "there is no baseline yet, because the store has no other finished run of this playbook"
_NOTE = "baseline.json"


@dataclass(frozen=True)
class Subject:
    """What is to be judged against a baseline."""

    playbook: str | Path | None
    jobs: Collection[str]
    run_id: str | None  # This is the stored run that is judged, resumed or rerun. It cannot be its own baseline.
    is_tuning: bool = False

    @classmethod
    def of(cls, run: Run) -> Subject:
        return cls(run.playbook, {result.job for result in run.results}, run.run_id, run.tuning is not None)


@dataclass(frozen=True)
class MadeWith:
    """The baseline of a stored run."""

    run_ids: list[str]
    threshold: float
    fail_on_drift: bool = False


def find_baseline(store: Store, reference: str, subject: Subject) -> Run | None:
    """Only `latest` can find none, as it does on a playbook's first night."""
    run_ids = resolve(store, reference, subject)
    return folded(store, run_ids) if run_ids else None


def resolve(store: Store, reference: str, subject: Subject | None = None) -> list[str]:
    """The ids of a baseline's run and of the reruns to fold into it. With no subject, any playbook will do."""
    if reference.lower() != "latest":
        return [store.find(reference), *store.names.get(reference)[1:]]
    reruns = Reruns(store)
    own = reruns.origin(subject.run_id) if subject and subject.run_id else None
    for run_id, run in reruns.runs.items():
        eligible = run.state == "finished" and run_id != own
        if eligible and (subject is None or _same_playbook(store, run, subject)) and not reruns.is_rerun(run_id):
            return [run_id, *reruns.of(run_id)]
    return []


def _same_playbook(store: Store, run: RunInfo, subject: Subject) -> bool:
    if run.playbook and subject.playbook:
        return os.path.realpath(run.playbook) == os.path.realpath(str(path_text(Path(subject.playbook))))
    if run.playbook or subject.playbook:
        return False
    # A mapping, like the job of `orch bench`, has no file to know it by. A tuning of that model has its name too.
    other = Subject.of(store.load(run.run_id))
    return other.is_tuning == subject.is_tuning and any(job in subject.jobs for job in other.jobs)


def note_baseline(store: Store, run_id: str, baseline: Run, threshold: float, fail_on_drift: bool) -> None:
    """Ids are kept in place of `latest` or a name, both of which move."""
    note = MadeWith([baseline.run_id, *baseline.reruns], float(threshold), fail_on_drift)
    (store.run_folder(run_id) / _NOTE).write_text(json.dumps(asdict(note)))


def made_with(store: Store, run_id: str) -> MadeWith | None:
    try:
        note = json.loads((store.run_folder(run_id) / _NOTE).read_text())
    except (FileNotFoundError, ValueError):  # A power loss can cut the note short.
        return None
    return MadeWith(note["run_ids"], note["threshold"], note.get("fail_on_drift", False))


def nothing_compared(comparison: Comparison) -> InputError:
    """The error for a comparison in which no job matches, with a job from each side to show why."""
    if comparison.base == comparison.new:  # These are the two sides of `--against`.
        problem = f"0 jobs compared: run {comparison.new} skipped one side or both on every device"
        return InputError(problem, "See why with `orch show`, and choose a device that can run both.")
    problem = f"0 jobs compared: no job ran in both {comparison.new} and its baseline {comparison.base}"
    for outcome, side in (("missing", "the baseline"), ("added", "the new run")):
        if one := next((one for one in comparison.differences if one.outcome == outcome), None):
            params = f" {json.dumps(one.params)}" if one.params else ""
            problem += f"\n  only {side} ran '{one.job}'{params} on {one.device}"
    return InputError(problem, "Jobs match by device, name and parameters. Choose another baseline from `orch runs`.")
