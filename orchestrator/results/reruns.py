"""Runs made by `--rerun-failed`, and the runs that they belong to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from orchestrator.results.documents import is_damaged
from orchestrator.results.store import Store
from orchestrator.results.types import Run


class Reruns:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.runs = {run.run_id: run for run in store.runs()}  # The newest comes first.

    def is_rerun(self, run_id: str) -> bool:
        return bool(self._record(run_id).get("only"))

    def origin(self, run_id: str) -> str:
        """The run at the start of a chain of reruns. Any other run is its own origin."""
        while parent := self._parent(run_id):
            run_id = parent
        return run_id

    def of(self, run_id: str) -> list[str]:
        """A run's reruns and theirs, oldest first."""
        order = list(self.runs)
        return [later for later in reversed(order[: order.index(run_id)]) if self.origin(later) == run_id]

    def _parent(self, run_id: str) -> str | None:
        record = self._record(run_id)
        if not record.get("only"):
            return None
        if parent := record.get("rerun_of"):
            return str(parent)
        # The first release recorded only the jobs, so its rerun belongs to the last run in which they all failed.
        wanted = set(map(tuple, record["only"]))
        order = list(self.runs)
        for earlier in order[order.index(run_id) + 1 :]:
            if self.runs[earlier].failed and self.runs[earlier].playbook == self.runs[run_id].playbook:
                failed = {one.identity for one in self._store.load(earlier).results if one.status == "failed"}
                if wanted <= failed:
                    return earlier
        return None

    def _record(self, run_id: str) -> dict[str, Any]:
        return (self._store.plan_of(run_id) if run_id in self.runs else None) or {}


def folded(store: Store, run_ids: Sequence[str]) -> Run:
    """The first run, in which each job has its last result among the others. A result keeps its own `artifacts`."""
    run, *reruns = map(store.load, run_ids)
    again = {result.identity: result for rerun in reruns for result in rerun.results if result.status != "skipped"}
    run.results = [again.get(result.identity, result) for result in run.results]
    # Left in, a damaged result would pass for a failure, and its job for one that has improved.
    run.results = [result for result in run.results if not is_damaged(result)]
    run.reruns = [rerun.run_id for rerun in reruns]
    return run
