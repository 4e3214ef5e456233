"""What differs between two results of one job, besides their times."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from orchestrator.results.types import Result

_MODEL = ".orch/model/"
_PRIVATE = ".orch/"
_PYTHON = ".orch/python"
_SETTINGS = ("options", "inputs", "warmup", "repeats", "command", "cores", "lock_clocks")


def changes_between(base: Result, new: Result) -> list[str]:
    """The causes that orch records: files, settings, versions and the OS."""
    return [*changes_of_job(base, new), *changes_of_device(base, new)]


def changes_of_job(base: Result, new: Result) -> list[str]:
    """Those that travel to the device with the job."""
    files = _changed_files(base, new) if base.files and new.files else []
    return [*files, *_differing(_settings(base), _settings(new)), *_changed_variables(base, new)]


def changes_of_device(base: Result, new: Result) -> list[str]:
    """Those that can come with no change to the job."""

    def values(result: Result) -> dict[str, object]:
        facts = result.facts.model_dump(include={"os_version", "kernel", "model", "soc"}) if result.facts else {}
        on_cpu = {"operators on the CPU": cpu_operators(result)} if result.verdict.placement == "partial" else {}
        return {**facts, **result.versions, **on_cpu}

    return list(_differing(values(base), values(new)))


def changes_of_conditions(base: Result, new: Result) -> list[str]:
    """Heat and other work may explain a time, but are no change that anyone made."""

    def values(result: Result) -> dict[str, object]:
        return {name: word for name, word in result.verdict if name in ("thermal", "load") and word != "unknown"}

    return list(_differing(values(base), values(new)))


def cpu_operators(result: Result) -> int:
    return sum(result.evidence.placement.cpu_operators.values())


def model_hashes(result: Result) -> list[str]:
    return sorted(sha for name, sha in result.files.items() if name.startswith(_MODEL))


def _settings(result: Result) -> dict[str, object]:
    environment = {"environment": result.environment} if result.environment else {}
    settings = {key: result.settings[key] for key in _SETTINGS if key in result.settings}
    return {"runtime": result.runtime, **environment, **settings}


def _differing(before: Mapping[str, object], after: Mapping[str, object]) -> Iterator[str]:
    """What only one side recorded is not known to differ."""
    yield from (f"{key}: {before[key]} -> {after[key]}" for key in before if key in after and before[key] != after[key])


def _changed_variables(base: Result, new: Result) -> Iterator[str]:
    before, after = (one.settings.get("env_hashes") for one in (base, new))
    if before is not None and after is not None and before != after:
        yield f"env: {', '.join(name for name in {**before, **after} if before.get(name) != after.get(name))}"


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
    if _PYTHON in names:
        yield "the Python environment's files"
    if kit := [name for name in names if not name.startswith(_PRIVATE)]:
        yield f"kit or files: {', '.join(kit[:3])}" + (f" and {len(kit) - 3} more" if len(kit) > 3 else "")
