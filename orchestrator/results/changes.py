"""What differs between two results of one job, besides their times."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from orchestrator.results.types import Result

_MODEL = ".orch/model/"
_PRIVATE = ".orch/"
_PYTHON = ".orch/python"
_INPUTS = ".orch/input"
_AGENT = ".orch/agent.pyz"
_SETTINGS = ("inputs", "warmup", "repeats", "command", "cores", "lock_clocks")


def changes_between(base: Result, new: Result) -> list[str]:
    """The causes that orch records: files, settings, versions and the OS."""
    return [*changes_of_job(base, new), *changes_of_device(base, new)]


def changes_of_job(base: Result, new: Result) -> list[str]:
    """Those that travel to the device with the job."""
    files = _changed_files(base, new) if base.files and new.files else []
    settings = _differing(_settings(base), _settings(new))
    return [*files, *settings, *_changed_options(base, new), *_changed_variables(base, new)]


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
    if "inputs" in settings:
        settings["inputs"] = ", ".join(map(_input_text, settings["inputs"]))
    duration = f"{result.settings['duration']:g} s" if "duration" in result.settings else "none"
    return {"runtime": result.runtime, **environment, **settings, "duration": duration}


def _input_text(given: Mapping[str, Any]) -> str:
    """Such as `image 1x3x224x224 float32`."""
    return " ".join(filter(None, [given.get("name"), "x".join(map(str, given["shape"])), given.get("dtype")]))


def _differing(before: Mapping[str, object], after: Mapping[str, object]) -> Iterator[str]:
    """What only one side recorded is not known to differ."""
    yield from (f"{key}: {before[key]} -> {after[key]}" for key in before if key in after and before[key] != after[key])


def _changed_options(base: Result, new: Result) -> Iterator[str]:
    before, after = (one.settings.get("options") for one in (base, new))
    if before is None or after is None:
        return
    # The first release, whose results have no `env_hashes`, lacks the options added since. Those are off by default.
    spans_releases = ("env_hashes" in base.settings) != ("env_hashes" in new.settings)
    for name in {**before, **after}:
        was, now = before.get(name), after.get(name)
        if was != now and (was or now or not spans_releases):
            yield f"option {name}: {before.get(name, 'unset')} -> {after.get(name, 'unset')}"


def _changed_variables(base: Result, new: Result) -> Iterator[str]:
    before, after = (one.settings.get("env_hashes") for one in (base, new))
    if before is not None and after is not None and before != after:
        yield f"env: {', '.join(name for name in {**before, **after} if before.get(name) != after.get(name))}"


def _changed_files(base: Result, new: Result) -> Iterator[str]:
    names = sorted(name for name in {*base.files, *new.files} if base.files.get(name) != new.files.get(name))
    if model_hashes(base) != model_hashes(new):  # A model that was only renamed is the same model.
        hashes = (
            next((sha[:8] for name, sha in one.files.items() if name in names and name.startswith(_MODEL)), "-")
            for one in (base, new)
        )
        yield f"model hash: {' -> '.join(hashes)}"
    if any(name.startswith(_INPUTS) for name in names):
        yield "input data"
    if _PYTHON in names:
        yield "the Python environment's files"
    # The rest of orch's own folder holds files that options name, such as a runtime's configuration.
    others = [name for name in names if not name.startswith((_MODEL, _INPUTS, _PYTHON, _AGENT))]
    if kit := [name.removeprefix(_PRIVATE) for name in others]:
        yield f"kit or files: {', '.join(kit[:3])}" + (f" and {len(kit) - 3} more" if len(kit) > 3 else "")
