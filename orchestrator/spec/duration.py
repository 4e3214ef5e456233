"""A job's `duration`, and how it gets on with the keys that count inferences and launches."""

from __future__ import annotations

from collections.abc import Collection
from typing import Annotated

from pydantic import AfterValidator

from orchestrator.errors import InputError
from orchestrator.spec.document import Map
from orchestrator.spec.fields import Problem, Seconds
from orchestrator.spec.matrix import is_command

LONGEST_S = 86400


def _within_a_day(seconds: float) -> float:
    if seconds > LONGEST_S:
        raise Problem("may be a day at most", "Write seconds, or a number with a unit: 90s, 10m, 1h.")
    return seconds


Duration = Annotated[Seconds, AfterValidator(_within_a_day)]


def settle_duration(job: Map, own: Collection[str], defaults: Map) -> None:
    """What a job says itself displaces the defaults that were written for the other kind of job."""

    def is_own(key: str) -> bool:
        return job.get(key) is not None and (key in own or job[key] != defaults.get(key))

    if job.get("duration") is None:
        return
    if is_own("duration"):
        if is_command(job):
            problem = "a command cannot have a 'duration', since orch does not see its inferences"
            raise InputError(f"{job.where('duration')}: {problem}", "Have the command loop by itself, or run a model.")
        if is_own("repeats"):
            problem = "'duration' and 'repeats' each say how long a launch is"
            raise InputError(f"{job.where('duration')}: {problem}", "Keep one of them.")
        if not is_own("launches"):
            job.pop("launches", None)
    elif is_own("repeats") or is_command(job):
        del job["duration"]
