"""Taking turns to push. The devices of one PC share its uplink and its USB bus, and a starved push looks stalled."""

from __future__ import annotations

import threading
from collections import Counter
from dataclasses import dataclass

_UNDER_WAY: Counter[str | None] = Counter()
_CHANGED = threading.Condition()


@dataclass(frozen=True)
class PushSlot:
    """Entering waits until fewer than `limit` pushes go through `pc`. Without a PC it never waits."""

    pc: str | None = None
    limit: int = 1

    def __enter__(self) -> None:
        with _CHANGED:
            _CHANGED.wait_for(lambda: self.pc is None or _UNDER_WAY[self.pc] < self.limit)
            _UNDER_WAY[self.pc] += 1

    def __exit__(self, *_: object) -> None:
        with _CHANGED:
            _UNDER_WAY[self.pc] -= 1
            _CHANGED.notify_all()
