"""A matrix that varies `runtime` asks which is faster, and their own thread counts would decide that."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from orchestrator import registry
from orchestrator.spec.document import Map
from orchestrator.spec.playbook import Cell, Playbook

THREADS = "threads"


def with_equal_threads(playbook: Playbook) -> Playbook:
    """Runtimes that a job compares get one thread each, which all of them can apply, unless the job says otherwise."""
    compared = [cell for cell in playbook.cells if "runtime" in cell.params and THREADS not in cell.options]
    if not compared:
        return playbook
    options_of = {runtime.name: runtime.options_type for runtime in registry.working_runtimes()}
    threaded = {name for name, options in options_of.items() if THREADS in options.model_fields}
    rivals: dict[str, set[str]] = defaultdict(set)
    for cell in compared:
        rivals[cell.name] |= {_runtime_of(cell)} & threaded

    def levelled(cell: Cell) -> Cell:
        names = rivals[cell.name]
        is_a_rival = len(names) > 1 and _runtime_of(cell) in names
        if not is_a_rival or all(options_of[name].keeps_its_threads for name in names):
            return cell
        options = Map(cell.options.place, cell.options)
        options.put(THREADS, 1, cell.spec.where("runtime"))
        return replace(cell, options=options)

    return replace(playbook, cells=list(map(levelled, playbook.cells)))


def _runtime_of(cell: Cell) -> str:
    return (cell.spec.runtime or "").lower()
