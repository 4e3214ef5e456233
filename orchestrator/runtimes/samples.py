"""A job's bundle, changed so that the agent's engine answers a data set's samples instead of being timed."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import PRIVATE, File, Inline
from orchestrator.devices.bundle.pinning import LOCK_CLOCKS
from orchestrator.errors import JobError
from orchestrator.models.data.inputs import Input
from orchestrator.models.evaluating.chunks import Chunk, origin_of
from orchestrator.runtimes.base import Binding
from orchestrator.runtimes.long_launch import LONG_LAUNCH

_DESCRIPTION = f"{PRIVATE}/job.json"


def require_engine(binding: Binding, runtime: str, originals: Sequence[Input]) -> None:
    """Raises `JobError` unless samples that suit `originals` can be given to this binding."""
    description = _description_in(binding.bundle)
    if "engine" not in description:
        program = next(iter(binding.bundle.programs), "a program of its own")
        problem = f"{runtime} runs here as {program}, which cannot take a data set"
        fix = (
            "Run the model through the runtime's Python package, with no such program in the kit, or remove 'evaluate'."
        )
        raise JobError("unsupported-option", problem, fix)
    pushed = [binding.bundle.files.get(one["file"]) for one in description["inputs"]]
    fed = binding.fed_inputs
    if pushed != [File(one.raw_file()) for one in fed] or any(origin_of(one, originals) is None for one in fed):
        problem = f"{runtime} changes the model's inputs in a way that orch cannot repeat on a data set"
        raise JobError("unsupported-option", problem, "Remove 'evaluate', or have the runtime use `converted`.")


def samples_bundle(bundle: Bundle, chunks: Sequence[Chunk]) -> Bundle:
    files = {name: entry for name, entry in bundle.files.items() if name not in (LOCK_CLOCKS, LONG_LAUNCH)}
    described = []
    for number, chunk in enumerate(chunks):
        names = [f"{PRIVATE}/samples/{number}-{at}" if file else None for at, file in enumerate(chunk.files)]
        files |= {name: File(file) for name, file in zip(names, chunk.files, strict=True) if name and file}
        described.append({"count": chunk.inferences, "files": names})
    files[_DESCRIPTION] = Inline(json.dumps({**_description_in(bundle), "chunks": described}).encode())
    return replace(bundle, files=files, collect=[])


def _description_in(bundle: Bundle) -> dict[str, Any]:
    entry = bundle.files.get(_DESCRIPTION)
    return dict(json.loads(entry.content)) if isinstance(entry, Inline) else {}
