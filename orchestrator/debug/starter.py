"""A first inventory and playbook, written from what was found."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.devices.abi import abi_of
from orchestrator.devices.bundle.kits import pick_kit
from orchestrator.devices.preflight.binaries import FolderView
from orchestrator.errors import JobError
from orchestrator.models.data.dimensions import usual_shape, with_zeros_open
from orchestrator.models.data.entries import entries_for
from orchestrator.models.model import Model
from orchestrator.models.reading.opening import open_model
from orchestrator.results.types import DeviceStatus, Facts
from orchestrator.spec.document import Map
from orchestrator.spec.inputs import InputSpec
from orchestrator.spec.playbook import JobSpec
from orchestrator.sweep.planning.lookup import ARGUMENTS, device_at
from orchestrator.sweep.planning.planners import plan_bench

INVENTORY, PLAYBOOK = "lab.yaml", "playbook.yaml"


def inventory_text(found: Sequence[DeviceStatus], kit: str | None) -> str:
    lines = ["# Where to run. `orch doctor` checks each device, and `orch run` runs the playbook on them."]
    lines += [f"playbook: {PLAYBOOK}", "", "# Programs and libraries that are pushed with each job."]
    if kit:
        lines += ["kits:", f"  main: {{root: {_text(kit)}}}"]
    else:
        lines += [
            "# kits:",
            "#   main: {root: path/to/Paddle-Lite}  # a build tree, or a folder that holds benchmark_bin",
        ]
    lines += ["", "devices:"]
    taken: set[str] = set()
    for status in found:
        name = _name(status, taken)
        taken.add(name)
        lines += [f"  {_text(name)}:", *(f"    {line}" for line in _entry(status, kit))]
    return "\n".join([*lines, ""])


def _entry(status: DeviceStatus, kit: str | None) -> Iterator[str]:
    yield f"url: {_text(status.url)}"
    if status.error:
        yield _comment(f"Not reached: {status.error.message}. {status.error.fix}")
    if facts := status.facts:
        yield _comment(", ".join(filter(None, [facts.brand, facts.model, facts.soc, facts.os_version, facts.abi])))
        yield f"tags: [{'phone' if facts.os == 'android' else _text(facts.os)}]"
        yield from (f"accelerator: {name}  # detected" for name in facts.accelerators[:1])
    if kit and status.url == "local://" and status.facts and not _suits(kit, status.facts):
        yield "# kit: main  # it has no programs for this machine"
    elif kit or status.url != "local://":
        yield "kit: main" if kit else "# kit: main"
    if status.url.startswith("ssh"):
        yield "# python: ~/venv/bin/python  # one that has onnxruntime, if python3 does not"


def _suits(kit: str, facts: Facts) -> bool:
    """A kit for phones would make every job on this machine fail."""
    try:
        files = pick_kit(device_at("local://", {"kit": kit}).kit, facts, None)
    except JobError:
        return False
    binaries = filter(None, map(FolderView(files).read, files))
    return all(
        abi_of(one.head, facts.os) == facts.abi and one.libc != "bionic" for one in binaries if one.format == "elf"
    )


def starting_inputs(model: str, given: list[dict[str, Any]]) -> tuple[list[dict[str, Any]], bool]:
    """The job's `inputs`, and whether they are guesses. Raises `InputError` unless the job can be planned with them."""
    spec = JobSpec.parse(Map(ARGUMENTS, {"model": model, "inputs": given}), Path())
    shapes = _guessed_shapes(open_model(spec.model or model), spec.inputs)
    inputs = [*given, *({"name": name, "shape": shape} for name, shape in shapes.items())]
    plan_bench({"model": model, "inputs": inputs}, "local://", None, {}, print)
    return inputs, bool(shapes)


def _guessed_shapes(model: Model, given: Sequence[InputSpec]) -> dict[str, list[int]]:
    """For each input that is not given, and that a job would refuse to guess. They are only for the user to correct."""
    declared = with_zeros_open(model.inputs or [])
    names = [one.name for one in declared]
    entries = entries_for(given, names) if any(names) else given
    known = {name: entry for name, entry in zip(names, entries, strict=False) if entry.shape is not None}
    # An axis that has the name of one in a given shape has its size too.
    sizes = {
        axis: size
        for one in declared
        if one.name in known
        for axis, size in zip(one.shape or (), known[one.name].shape or (), strict=False)
        if isinstance(axis, str)
    }
    shapes = {}
    for one in declared:
        if one.name not in known and one.shape and not all(isinstance(size, int) for size in one.shape[1:]):
            shapes[one.name] = [
                size if isinstance(size, int) else sizes.get(size or "", guess)
                for size, guess in zip(one.shape, usual_shape(one.shape), strict=True)
            ]
    return shapes


def playbook_text(model: str, inputs: Sequence[Mapping[str, Any]], *, guessed: bool) -> str:
    note = "  # The model leaves these shapes open, so they are guesses. Write those that you ship." if guessed else ""
    lines = [f"inputs:{note}", *(f"  - {json.dumps(one, ensure_ascii=False)}" for one in inputs)] if inputs else []
    described = "".join(f"\n    {line}" for line in lines)
    return f"""\
# What to run. `orch run --dry-run` checks this file and prints the plan.
defaults: {{warmup: 10, repeats: 20, launches: 3}}

jobs:
  model:
    # ONNX, Paddle, .nb, .rknn, PyTorch and more. A device that cannot run it skips the job.
    model: {_text(model)}{described}
    # runtime: paddle-lite          # convert it, if need be, for the kit's benchmark_bin
    # devices: [phone]              # names, tags or globs
    # matrix: {{threads: [1, 2, 4]}}  # one result for each
  shell:
    # Any program runs on any device, with or without Python.
    command: uname -a
"""


def _name(status: DeviceStatus, taken: set[str]) -> str:
    model = status.facts.model if status.facts and status.url.startswith("adb") else None
    stem = re.sub(r"\W+", "-", model or status.name).strip("-").lower() or "device"
    return next(name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3))) if name not in taken)


def _text(value: str) -> str:
    """A JSON string is a YAML one."""
    return (
        value
        if re.fullmatch(r"[a-z][\w./-]*", value, re.ASCII) and value not in ("null", "true", "false")
        else json.dumps(value, ensure_ascii=False)
    )


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)
