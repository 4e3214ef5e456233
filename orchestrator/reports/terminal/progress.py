"""Progress on stderr: a live row for each device on a terminal, plain lines elsewhere."""

from __future__ import annotations

from collections import Counter
from contextlib import AbstractContextManager, closing, nullcontext

from rich.segment import Segment, Segments

from orchestrator.reports.events import Event, observer_for
from orchestrator.reports.terminal.console import make_console
from orchestrator.reports.words import printable
from orchestrator.sweep.observer import Observer


class Lines:
    def __init__(self) -> None:
        self.console = make_console(stderr=True)
        self._last_step: dict[str, str] = {}

    def __call__(self, event: Event) -> None:
        if event.kind == "planned" or event.done != event.total:
            return
        if event.kind in ("step", "transfer"):
            if self._last_step.get(event.device) == str(event):  # A wait reports itself again and again.
                return
            self._last_step[event.device] = str(event)
        self.console.print(Segments([Segment(f"{event}\n")]), crop=False)  # Laying it out would cost far more.


class Bars(Lines):
    """A device's bar counts its jobs, or bytes while it is pushing."""

    def __init__(self) -> None:
        from rich.progress import BarColumn, Progress, TaskID, TextColumn  # Only a terminal needs them.

        super().__init__()
        columns = [
            TextColumn("{task.description}", markup=False),
            BarColumn(20),
            TextColumn("{task.fields[text]}", markup=False),
        ]
        # It refreshes seldom, because a local device shares its cores with this display.
        self._progress = Progress(*columns, console=self.console, transient=True, refresh_per_second=4)
        self._rows: dict[str, TaskID] = {}
        self._planned: dict[str, int | None] = {}
        self._finished: Counter[str] = Counter()
        self._steps: dict[str, Event] = {}

    def __call__(self, event: Event) -> None:
        device = event.device
        text = printable(f"{event.job}: {event.text}")
        if event.kind == "planned":
            self._planned[device] = event.total
            self._rows[device] = self._progress.add_task(printable(device), text="")
            self._progress.start()
        elif event.kind == "step":
            self._steps[device] = event
            self._show_jobs(device, text)
        elif event.kind == "transfer":
            self._progress.update(self._rows[device], completed=event.done, total=event.total, text=text)
        elif event.result:
            self._finished[device] += 1
            step = self._steps.get(device, event)  # The device may have gone on to its next job.
            self._show_jobs(device, "" if step.job == event.job else printable(f"{step.job}: {step.text}"))
        if event.kind == "notice" or (event.result and event.result.status == "failed"):
            super().__call__(event)

    def close(self) -> None:
        self._progress.stop()

    def _show_jobs(self, device: str, text: str) -> None:
        done, total = self._finished[device], self._planned[device]
        self._progress.update(self._rows[device], completed=done, total=total, text=f"{done}/{total} {text}")


def watching() -> AbstractContextManager[Lines]:
    return closing(Bars()) if make_console(stderr=True).is_interactive else nullcontext(Lines())


def notices() -> Observer:
    """For the commands that run no sweep."""
    return observer_for(Lines())
