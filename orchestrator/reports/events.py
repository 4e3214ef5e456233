"""What a sweep is doing, as events for one function. The terminal's progress is one such function."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from orchestrator.reports.metrics import amount
from orchestrator.reports.words import job_label, number, printable, size
from orchestrator.results.documents import as_stored
from orchestrator.results.types import Result
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.plan import Plan, Task


@dataclass(frozen=True)
class Event:
    """Something that happened on one device. It prints as one line."""

    kind: Literal["planned", "notice", "step", "transfer", "finished"]
    device: str
    text: str
    job: str | None = None  # It has the job's parameters too, as in "net threads=2".
    done: int | None = None  # A transfer counts bytes, and `planned` counts the device's jobs in `total`.
    total: int | None = None
    result: Result | None = None

    def __str__(self) -> str:
        return printable(": ".join(filter(None, [self.device, self.job, self.text])))


OnEvent = Callable[[Event], object]


def observer_for(progress: OnEvent | None) -> Observer:
    return Observer() if progress is None else _Events(progress)


class _Events(Observer):
    def __init__(self, progress: OnEvent) -> None:
        self._progress = progress
        self._lock = threading.Lock()  # Each device has a thread, and the function need not know that.
        self._has_failed = False

    def planned(self, plan: Plan) -> None:
        for device, tasks in plan.by_device().items():
            self._send(Event("planned", device, f"{len(tasks)} planned", done=0, total=len(tasks)))

    def notice(self, device: str, text: str) -> None:
        self._send(Event("notice", device, text))

    def step(self, task: Task, text: str) -> None:
        self._send(Event("step", task.device.name, text, job_label(task.job.name, task.job.params)))

    def transfer(self, task: Task, sent: int, total: int) -> None:
        text = f"pushed {size(total)}" if sent == total else f"pushing {size(sent)} of {size(total)}"
        self._send(Event("transfer", task.device.name, text, job_label(task.job.name, task.job.params), sent, total))

    def finished(self, result: Result) -> None:
        average = result.latency_ms.avg
        figures = [f"{number(average)} ms"] if average else []
        figures += [f"{name} {amount(one.value, one.unit)}" for name, one in result.metrics.items()]
        figures += [f"{score.metric} {score.value:.1%}"] if (score := result.evaluation) else []
        detail = f" ({result.error.code})" if result.error else f" ({', '.join(figures)})" if figures else ""
        label = job_label(result.job, result.params)
        self._send(Event("finished", result.device, f"{result.status}{detail}", label, result=as_stored(result)))

    def _send(self, event: Event) -> None:
        with self._lock:
            try:
                self._progress(event)
            except Exception:  # A fault in showing progress must not cost a night's results.
                if not self._has_failed:
                    logging.getLogger("orch").exception("the progress function failed, and the run goes on")
                self._has_failed = True
