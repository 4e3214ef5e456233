"""Who does which task. A pool's task goes to the first of its devices that is free."""

from __future__ import annotations

import threading
from collections import defaultdict, deque
from collections.abc import Iterable

from orchestrator.sweep.plan import Task


class Board:
    """Shared by the workers' threads. A pool's task appears once for each of its devices, under one position."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self._changed = threading.Condition()
        self._queues: dict[str, deque[Task]] = defaultdict(deque)
        self._offers: dict[int, dict[str, Task]] = defaultdict(dict)  # for each unfinished position, by device
        self._taken: set[int] = set()
        self._closed = False
        for task in tasks:
            self._queues[task.device.name].append(task)
            self._offers[task.position][task.device.name] = task

    @property
    def devices(self) -> list[str]:
        return list(self._queues)

    def take(self, device: str) -> Task | None:
        """The device's next task. While a twin holds one of the device's tasks, this waits: the twin may be lost."""
        queue = self._queues[device]
        with self._changed:
            while not self._closed:
                while queue and queue[0].position not in self._offers:
                    queue.popleft()
                if not queue:
                    break
                free = (task for task in queue if task.position in self._offers and task.position not in self._taken)
                if task := next(free, None):
                    self._taken.add(task.position)
                    return task
                self._changed.wait()
        return None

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
            self._changed.notify_all()
            return True

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
