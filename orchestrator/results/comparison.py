"""Comparing two runs, like with like."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean

from orchestrator.results.statistics import Shift, holm, shift
from orchestrator.results.types import Comparison, Difference, Outcome, Result, Run

THRESHOLD = 0.05
SIGNIFICANCE = 0.05
FEWEST_LAUNCHES = 3  # It takes this many to call a job unchanged.

_OFFLOADED = {"accelerator": 3, "partial": 2, "cpu": 1, "fallback": 0}
# These are regressions even if the baseline failed in some other way.
_WRONG_ANSWERS = ("wrong-output", "cpu-fallback")
_MODEL, _PRIVATE = ".orch/model/", ".orch/"


def compare_runs(base: Run, new: Run, threshold: float = THRESHOLD) -> Comparison:
    before = {result.identity: result for result in base.results}
    differences = []
    timed = []
    for result in new.results:
        earlier = before.pop(result.identity, None)
        if result.status == "skipped" and (earlier is None or earlier.status == "skipped"):
            continue
        differences.append(_difference(earlier, result))
        if earlier and differences[-1].outcome == "inconclusive" and (moved := _shift(earlier, result)):
            timed.append((differences[-1], moved, min(len(earlier.launches), len(result.launches))))
    differences += [_difference(result, None) for result in before.values() if result.status != "skipped"]

    slower = holm([moved.p_slower for _, moved, _ in timed])
    faster = holm([1 - moved.p_slower for _, moved, _ in timed])
    for (difference, moved, launches), p_slower, p_faster in zip(timed, slower, faster, strict=True):
        difference.change = moved.change
        difference.low = moved.low
        difference.high = moved.high
        difference.p_value = p_slower if moved.change > 0 else p_faster
        difference.outcome, difference.reason = _judge(moved, difference.p_value, launches, threshold)
    return Comparison(base=base.run_id, new=new.run_id, threshold=threshold, differences=differences)


def suspicion(base: Result, new: Result, threshold: float) -> str | None:
    """Why `new` might be a regression, with no correction for the other jobs. Such a job is worth running again."""
    if problem := _newly_wrong(base, new):
        return problem
    moved = _shift(base, new) if base.status == new.status == "ok" else None
    if moved and moved.change > threshold and moved.p_slower < SIGNIFICANCE:
        return f"{moved.change:.1%} slower"
    return None


def _judge(moved: Shift, p_value: float, launches: int, threshold: float) -> tuple[Outcome, str]:
    if p_value < SIGNIFICANCE and abs(moved.change) > threshold:
        return ("regression", "slower") if moved.change > 0 else ("improvement", "faster")
    if launches >= FEWEST_LAUNCHES and -threshold <= moved.low and moved.high <= threshold:
        return "unchanged", ""
    return "inconclusive", f"{launches} launches cannot rule out a change of {threshold:.0%}"


def _difference(base: Result | None, new: Result | None) -> Difference:
    """All that needs no statistics."""
    named = new or base
    assert named is not None
    outcome, reason = _by_status(base, new)
    difference = Difference(device=named.device, job=named.job, params=named.params, outcome=outcome, reason=reason)
    difference.base_ms, difference.new_ms = (fmean(times) if (times := _times(one)) else None for one in (base, new))
    if base and new and base.files and new.files:
        difference.changed += _changed_files(base, new)
    if base and new:
        difference.changed += _changed_values(base, new)
    return difference


def _by_status(base: Result | None, new: Result | None) -> tuple[Outcome, str]:
    if new is None or new.status == "skipped":
        return "missing", new.error.message if new and new.error else "it is not in the new run"
    if base is None or base.status == "skipped":
        return "added", "it did not run in the baseline"
    if problem := _newly_wrong(base, new):
        return "regression", problem
    if base.status == "failed":
        return ("still-failing", "") if new.status == "failed" else ("improvement", "it no longer fails")
    return "inconclusive", "a comparison needs two or more timed launches in each run"


def _newly_wrong(base: Result, new: Result) -> str | None:
    old_code, code = (one.error.code if one.error else "an error" for one in (base, new))
    newly_wrong = base.status == "failed" and code in _WRONG_ANSWERS and code != old_code
    if new.status == "failed" and (base.status == "ok" or newly_wrong):
        return f"it now fails with {code}"
    was = base.verdict.placement
    now = new.verdict.placement
    if was in _OFFLOADED and now in _OFFLOADED and _OFFLOADED[now] < _OFFLOADED[was]:
        return f"its placement went from {was} to {now}"
    before, after = _cpu_operators(base), _cpu_operators(new)
    # A count of 0 means that the runtime did not list them. Another model may rightly have more.
    if was == now == "partial" and 0 < before < after and _model_hashes(base) == _model_hashes(new):
        return f"it leaves {after} operators to the CPU, up from {before}"
    return None


def _cpu_operators(result: Result) -> int:
    return sum(result.evidence.placement.cpu_operators.values())


def _model_hashes(result: Result) -> list[str]:
    return sorted(sha for name, sha in result.files.items() if name.startswith(_MODEL))


def _times(result: Result | None) -> list[float]:
    """One sample for each launch. A command has no latency, so its whole time is used."""
    if result is None or (result.status != "ok" and result.latency_ms.avg is None):
        return []
    times = (launch.wall_ms if result.runtime == "command" else launch.latency_ms.avg for launch in result.launches)
    return [time for time in times if time]


def _shift(base: Result, new: Result) -> Shift | None:
    groups = _times(base), _times(new)
    if min(map(len, groups)) < 2:
        return None
    # The supervisor's clock ticks every 10 ms, and vendors' reports have three decimals.
    coarse = 10 if new.runtime == "command" else 0.001
    return shift(*groups, resolution=0 if new.launches[0].samples_ms else coarse)


def _changed_files(base: Result, new: Result) -> Iterator[str]:
    names = sorted(name for name in {*base.files, *new.files} if base.files.get(name) != new.files.get(name))
    if any(name.startswith(_MODEL) for name in names):
        hashes = (
            next((sha[:8] for name, sha in one.files.items() if name in names and name.startswith(_MODEL)), "-")
            for one in (base, new)
        )
        yield f"model hash: {' -> '.join(hashes)}"
    if any(name.startswith(f"{_PRIVATE}input") for name in names):
        yield "input data"
    if kit := [name for name in names if not name.startswith(_PRIVATE)]:
        yield f"kit or files: {', '.join(kit[:3])}" + (f" and {len(kit) - 3} more" if len(kit) > 3 else "")


def _changed_values(base: Result, new: Result) -> Iterator[str]:
    def values(result: Result) -> dict[str, object]:
        facts = result.facts.model_dump(include={"os_version", "kernel", "model", "soc"}) if result.facts else {}
        settings = {key: result.settings.get(key) for key in ("options", "inputs", "warmup", "repeats", "command")}
        thermal = {} if result.verdict.thermal == "unknown" else {"thermal": result.verdict.thermal}
        on_cpu = {"operators on the CPU": _cpu_operators(result)} if result.verdict.placement == "partial" else {}
        environment = {"environment": result.environment} if result.environment else {}
        return {"runtime": result.runtime, **environment, **facts, **result.versions, **settings, **thermal, **on_cpu}

    before, after = values(base), values(new)
    yield from (f"{key}: {before[key]} -> {after[key]}" for key in before if key in after and before[key] != after[key])
