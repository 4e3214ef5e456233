"""What `load.sh` and the agent note of a launch, and how much other work held the job up."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from orchestrator.results.types import Load

BUSY_FROM = 0.1  # A launch that lost this share of its time to other work is busy.
_TICK_MS = 10  # Linux counts each core's time in these, whatever the kernel's own rate.
_FEWEST_TICKS = 10  # The cores' counts say nothing about a shorter time.
_SUPERVISOR_MS = 30  # The supervisor's own processes start beside the job, and may keep it waiting for this long.
_LEAST_SEEN = 0.25  # Threads that did less of the job's work cannot speak for the rest.
_NUMBERS = re.compile(r"\d{1,20}(?:\.\d+)?", re.ASCII)


@dataclass(frozen=True)
class _Counts:
    """The rows from the start of a stretch of time, and the last of each name after that."""

    first: dict[str, str]
    last: dict[str, str]

    def growth(self, name: str) -> list[float]:
        """A thread that began later counts from 0."""
        before, after = (_NUMBERS.findall(rows.get(name, "")) for rows in (self.first, self.last))
        before += ["0"] * len(after)
        return [max(float(new) - float(old), 0) for old, new in zip(before, after, strict=False)]

    def each(self, pattern: str, fields: int) -> dict[str, list[float]]:
        """A row that was cut short is left out."""
        rows = {name: self.growth(name) for name in self.last if re.fullmatch(pattern, name)}
        return {name: row for name, row in rows.items() if len(row) >= fields}


def read_load(sensors_log: str, pinned_to: Collection[int] = ()) -> Load | None:
    """The agent's rows cover just the timed inferences, and are preferred to the supervisor's for the whole launch."""
    for tag, allowance_ms in (("timed", 0), ("load", _SUPERVISOR_MS)):
        first, _, later = sensors_log.partition(f"{tag}|end|")
        rows = (dict(re.findall(rf"^{tag}\|([^|\n]+)\|(.*)$", text, re.MULTILINE)) for text in (first, later))
        counts = _Counts(*rows)
        if "at" in counts.first and sum(counts.growth("at")) > 0:
            load = _measured(counts, set(pinned_to) or _cores_in(counts.first.get("allowed", "")))
            _judge(load, allowance_ms)
            return load
    return None


def is_busy(load: Load | None) -> bool:
    return load is not None and (load.held_up or 0) >= BUSY_FROM


def _cores_in(ranges: str) -> set[int]:
    spans = re.findall(r"(\d{1,4})(?:-(\d{1,4}))?", ranges)
    return {core for low, high in spans for core in range(int(low), int(high or low) + 1)}


def _measured(counts: _Counts, allowed: set[int]) -> Load:
    threads = [(ran / 1e6, waited / 1e6) for ran, waited, *_ in counts.each(r"thread \d+", 3).values()]
    seen_ms = sum(ran for ran, _ in threads)
    cores = [
        ticks
        for name, ticks in counts.each(r"cpu\d{1,4}", 8).items()
        if name in counts.first and (not allowed or int(name[3:]) in allowed)
    ]
    load = Load(
        window_ms=sum(counts.growth("at")) * 1000,
        cores=len(cores) or len(allowed) or 1,
        ran_ms=max(sum(counts.growth("ticks")) * _TICK_MS, seen_ms),
    )
    # A kernel that keeps no such counts shows them as 0.
    if any(row.strip("0 ") for name, row in counts.last.items() if name.startswith("thread")):
        load.threads = sum(ran > seen_ms / 50 for ran, _ in threads)
        load.waited_ms = sum(waited for _, waited in threads)
        load.longest_wait_ms = max((waited for _, waited in threads), default=0)
        # A running thread's count lags by up to a tick.
        load.seen = 1 if load.ran_ms - seen_ms <= _TICK_MS else seen_ms / load.ran_ms
    if cores and load.window_ms >= _FEWEST_TICKS * _TICK_MS:
        at_work = sum(user + nice + system + irq + softirq for user, nice, system, _, _, irq, softirq, *_ in cores)
        load.others_ms = max(at_work * _TICK_MS - load.ran_ms, 0)
        load.stolen_ms = sum(ticks[7] for ticks in cores) * _TICK_MS
    return load


def _judge(load: Load, allowance_ms: float) -> None:
    """Fills in `held_up` and `competes`, where the counts allow it."""
    if load.waited_ms is not None and load.seen >= _LEAST_SEEN:
        lost = _lost_waiting(load, load.waited_ms / load.seen, allowance_ms)
    elif load.others_ms is None:
        return
    elif load.others_ms - allowance_ms < BUSY_FROM * load.window_ms:
        lost = 0
    elif load.ran_ms > BUSY_FROM * load.window_ms and load.ran_ms + load.others_ms > 0.95 * load.cores * load.window_ms:
        lost = _lost_on_full_cores(load, load.others_ms)
    else:
        return  # There was other work, and nothing shows whether it was in the way.
    at_work_ms = load.ran_ms + (load.others_ms or 0) + (load.stolen_ms or 0)
    stolen = max((load.stolen_ms or 0) - _TICK_MS, 0) / max(at_work_ms, load.window_ms)
    load.held_up = round(min(1 - (1 - lost) * (1 - stolen), 0.99), 4)


def _lost_waiting(load: Load, waited_ms: float, allowance_ms: float) -> float:
    """Only the time that the job would have had alone counts, and no more of it than others really used."""
    wanted_ms = min(load.ran_ms + waited_ms, load.cores * load.window_ms)
    for_others_ms = max(wanted_ms - load.ran_ms, 0)
    if load.others_ms is not None:
        for_others_ms = min(for_others_ms, load.others_ms + _TICK_MS)
    load.competes = (load.threads or 0) > load.cores and waited_ms - for_others_ms > BUSY_FROM * load.window_ms
    for_others_ms = max(for_others_ms - allowance_ms, 0)
    # Threads that share an inference all wait for the slowest of them.
    slowest_ms = for_others_ms * (load.longest_wait_ms or 0) / (load.waited_ms or 1)
    return max(for_others_ms / max(wanted_ms, load.window_ms), slowest_ms / load.window_ms)


def _lost_on_full_cores(load: Load, others_ms: float) -> float:
    """The job wanted a whole number of cores, and at least the next one above what it got."""
    wanted_ms = min(math.ceil(load.ran_ms / load.window_ms) * load.window_ms, load.ran_ms + others_ms)
    return 1 - load.ran_ms / wanted_ms
