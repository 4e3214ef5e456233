"""Whether other work on the device held a job up."""

from __future__ import annotations

from statistics import fmean

from orchestrator.devices.remote.load import is_busy
from orchestrator.results.statistics import over
from orchestrator.results.timings import times_of
from orchestrator.results.types import Launch, Result


def judge_load(result: Result) -> None:
    evidence = result.evidence.load
    loads = [launch.load for launch in result.launches if launch.load]
    evidence.held_up = over(max, (load.held_up for load in loads))
    evidence.window_ms = over(sum, (load.window_ms for load in loads))
    evidence.waited_ms = over(sum, (load.waited_ms for load in loads))
    evidence.others_ms = over(sum, (load.others_ms for load in loads))
    evidence.stolen_ms = over(sum, (load.stolen_ms for load in loads))
    judged = sum(load.held_up is not None for load in loads)
    if busy := [launch for launch in result.launches if is_busy(launch.load)]:
        result.verdict.load = "busy"
        evidence.reasons.append(f"other work held up {_launches(busy)}")
    elif judged == len(result.launches):
        result.verdict.load = "quiet"
    elif any(load.others_ms for load in loads if load.held_up is None):
        evidence.reasons.append("there was other work, and the job's waits for a core could not be read")
    else:
        evidence.reasons.append("a launch was too short to tell, or the device does not say how long threads wait")
    if judged:
        evidence.corrected_ms = over(fmean, times_of(result, corrected=True))
    if repeated := [launch for launch in result.discarded_launches if not launch.throttled]:
        evidence.reasons.append(f"{_launches(repeated)} had to be repeated for other work")
    if crowded := next((load for load in loads if load.competes), None):
        cores = f"{crowded.cores} core{'s' if crowded.cores > 1 else ''}"
        problem = f"the job competes with itself: its {crowded.threads} threads share {cores}"
        evidence.reasons.append(problem)
        result.warnings.append(f"{problem}; give it fewer threads or more cores")


def _launches(launches: list[Launch]) -> str:
    return f"launch{'es' if len(launches) > 1 else ''} {', '.join(str(launch.number) for launch in launches)}"
