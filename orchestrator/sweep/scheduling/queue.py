"""Who does which task. A pool's task goes to the first of its devices that is free."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import Literal, Protocol

from orchestrator.sweep.planning.plan import Task

NextTask = Literal["own", "pool"] | None


class TaskSource(Protocol):
    """What a runner needs of the queue, which may be on another machine."""

    def peek(self, device: str) -> NextTask: ...

    def take(self, device: str) -> Task | None: ...

    def finish(self, task: Task) -> None: ...

    def hand_over(self, task: Task) -> bool: ...


class TaskQueue:
    """Shared by the runners' threads. A pool's task appears once for each of its devices, under one position."""

    def __init__(self, tasks: Iterable[Task], at_work: Mapping[object, object] | None = None) -> None:
        """`at_work` names, by position, the device that still has a task from before. Twins leave that one to it."""
        self._reserved = dict(at_work or {})
        self._changed = threading.Condition()
        self._queues: dict[str, deque[Task]] = defaultdict(deque)
        # Each unfinished position has a task for each device that may take it.
        self._offers: dict[int, dict[str, Task]] = defaultdict(dict)
        self._taken: set[int] = set()
        self._closed = False
        for task in tasks:
            self._queues[task.device.name].append(task)
            self._offers[task.position][task.device.name] = task

    def is_open(self, position: int) -> bool:
        return position in self._offers

    def peek(self, device: str) -> NextTask:
        """Whose the device's first unfinished task is, if it has one. A twin may be doing a pool's."""
        with self._changed:
            queue = self._queues[device]
            while queue and queue[0].position not in self._offers:
                queue.popleft()
            return None if self._closed or not queue else "pool" if queue[0].pool else "own"

    def take(self, device: str) -> Task | None:
        """The device's next task. While a twin holds one of the device's tasks, this waits: the twin may be lost."""
        with self._changed:
            while self.peek(device):
                if task := next(filter(self._is_free, self._queues[device]), None):
                    self._taken.add(task.position)
                    return task
                self._changed.wait()
        return None

    def upcoming(self, device: str) -> Task | None:
        """What `take` would give now, if it need not wait. A twin may yet take it first."""
        with self._changed:
            return next(filter(self._is_free, self._queues[device]), None) if self.peek(device) else None

    def finish(self, task: Task) -> None:
        with self._changed:
            del self._offers[task.position]
            self._changed.notify_all()

    def hand_over(self, task: Task) -> bool:
        """Give a task back because its device is lost. False if no other device can take it."""
        with self._changed:
            offers = self._offers[task.position]
            if len(offers) == 1:
                return False
            del offers[task.device.name]
            self._queues[task.device.name].remove(task)
            self._taken.discard(task.position)
            self._reserved.pop(task.position, None)
            self._changed.notify_all()
            return True

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _is_free(self, task: Task) -> bool:
        position = task.position
        device = task.device.name
        return (
            position in self._offers and position not in self._taken and self._reserved.get(position, device) == device
        )
