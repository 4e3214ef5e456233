"""Progress on stderr: a live row for each device on a terminal, plain lines elsewhere."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TextColumn

from orchestrator.reports.console import make_console, plain
from orchestrator.reports.words import job_label, number, printable, size
from orchestrator.results.types import Result
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.plan import Plan, Task


class Lines(Observer):
    def __init__(self) -> None:
        self.console = make_console(stderr=True)
        self.last_step: dict[str, str] = {}

    def say(self, device: str, text: str) -> None:
        self.console.print(plain(f"{device}: {text}"), soft_wrap=True)

    def notice(self, device: str, text: str) -> None:
        self.say(device, text)

    def step(self, task: Task, text: str) -> None:
        line = f"{job_label(task.job.name, task.job.params)}: {text}"
        if self.last_step.get(task.device.name) != line:  # a wait reports itself again and again
            self.last_step[task.device.name] = line
            self.say(task.device.name, line)

    def transfer(self, task: Task, sent: int, total: int) -> None:
        if sent == total:
            self.step(task, f"pushed {size(total)}")

    def finished(self, result: Result) -> None:
        average = result.latency_ms.avg
        detail = f" ({result.error.code})" if result.error else f" ({number(average)} ms)" if average else ""
        self.say(result.device, f"{job_label(result.job, result.params)}: {result.status}{detail}")


class Bars(Lines):
    """A device's bar counts its jobs, or bytes while it is pushing."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        columns = [
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            TextColumn("{task.fields[text]}", markup=False),
        ]
        # Few refreshes: a local device shares its cores with this display.
        self.progress = Progress(*columns, console=self.console, transient=True, refresh_per_second=4)
        self.planned = {name: len(tasks) for name, tasks in plan.by_device().items()}
        self.done = dict.fromkeys(self.planned, 0)
        self.rows = {name: self.progress.add_task(printable(name), text="") for name in self.planned}

    def step(self, task: Task, text: str) -> None:
        self._show_jobs(task.device.name, f"{job_label(task.job.name, task.job.params)}: {text}")

    def transfer(self, task: Task, sent: int, total: int) -> None:
        text = printable(f"{task.job.name}: pushing {size(sent)} of {size(total)}")
        self.progress.update(self.rows[task.device.name], completed=sent, total=total, text=text)

    def finished(self, result: Result) -> None:
        self.done[result.device] += 1
        self._show_jobs(result.device, "")
        if result.status == "failed":
            super().finished(result)

    def _show_jobs(self, device: str, text: str) -> None:
        done, planned = self.done[device], self.planned[device]
        self.progress.update(
            self.rows[device], completed=done, total=planned, text=printable(f"{done}/{planned} {text}")
        )


@contextmanager
def watching(plan: Plan) -> Iterator[Observer]:
    if not make_console(stderr=True).is_interactive:
        yield Lines()
        return
    bars = Bars(plan)
    with bars.progress:
        yield bars
