"""How the first release described a job's settings, so that a run which it left unfinished can still be resumed.

It hashed each section's `repr`. `released_keys.json` holds the class name and the keys that each section had then, by
the section's place in the YAML. That file must never change.
"""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import cast

from orchestrator.spec.prepare import StepSpec
from orchestrator.spec.section import Section


def as_first_release_wrote(value: object, place: str) -> str:
    if isinstance(value, list):
        return f"[{', '.join(as_first_release_wrote(item, place) for item in value)}]"
    if place == "job.prepare":
        return _step(cast(StepSpec, value))
    if not isinstance(value, Section) or place not in _released_keys():
        return repr(value)
    name, *keys = _released_keys()[place].split()
    # A key that came later counts only if it is set, which makes the job another job.
    keys += [key for key in value.model_dump(exclude_defaults=True) if key not in keys]
    values = dict(value)
    return f"{name}({', '.join(f'{key}=' + as_first_release_wrote(values[key], f'{place}.{key}') for key in keys)})"


def _step(step: StepSpec) -> str:
    """A step was a section with a key for every step that exists, of which one was set."""
    keys = {place.removeprefix("step."): "None" for place in _released_keys() if place.startswith("step.")}
    keys[step.name] = as_first_release_wrote(step.options, f"step.{step.name}")
    return f"Step({', '.join(f'{key}={text}' for key, text in keys.items())})"


@cache
def _released_keys() -> dict[str, str]:
    return dict(json.loads(Path(__file__).with_name("released_keys.json").read_bytes()))
