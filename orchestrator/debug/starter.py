"""A first inventory and playbook, written from what was found."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence

from orchestrator.results.types import DeviceStatus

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
    if status.url != "local://":
        yield "kit: main" if kit else "# kit: main"
    if status.url.startswith("ssh"):
        yield "# python: ~/venv/bin/python  # one that has onnxruntime, if python3 does not"


def playbook_text(model: str) -> str:
    return f"""\
# What to run. `orch run --dry-run` checks this file and prints the plan.
defaults: {{warmup: 10, repeats: 20, launches: 3}}

jobs:
  model:
    # ONNX, Paddle, .nb, .rknn, PyTorch and more. A device that cannot run it skips the job.
    model: {_text(model)}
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
