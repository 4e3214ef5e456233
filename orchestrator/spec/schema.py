"""JSON Schemas of the two files, for editors. They are as forgiving as the readers, and flag unknown keys."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, create_model

from orchestrator import registry
from orchestrator.spec.document import SCRATCH_PREFIX
from orchestrator.spec.inventory import DeviceSpec, InventoryFile, Kit
from orchestrator.spec.playbook import JobSpec, PlaybookFile

_SCALARS = ["string", "number", "boolean", "null"]


class _Inventory(InventoryFile):
    defaults: DeviceSpec | None = None  # type: ignore[assignment]
    kits: dict[str, Kit | str | list[str]] | None = None  # type: ignore[assignment]
    devices: dict[str, DeviceSpec | str]


def _playbook() -> type[BaseModel]:
    """Its steps are those of the installed backends."""
    create: Any = create_model  # These types exist only at run time.
    steps = {name: (step.options_type | None, None) for name, step in registry.steps().items()}
    entry = create("Step", **steps) | str | dict[Literal[tuple(steps)], str | float]  # type: ignore[misc]
    job = create("Job", __base__=JobSpec, prepare=(list[entry], JobSpec.model_fields["prepare"]))  # type: ignore[valid-type]
    variants = dict[str, job | None] | list[str]  # type: ignore[valid-type]
    matrix = create("Matrix", __config__=ConfigDict(extra="allow"), variant=(variants, None))
    job = create("JobWithMatrix", __base__=job, matrix=(matrix, JobSpec.model_fields["matrix"]))
    return create("Playbook", __base__=PlaybookFile, defaults=(job | None, None), jobs=(dict[str, job], ...))  # type: ignore[no-any-return,valid-type]


FILES: dict[str, Callable[[], type[BaseModel]]] = {"inventory": lambda: _Inventory, "playbook": _playbook}


def schema_of(name: str) -> dict[str, Any]:
    schema = FILES[name]().model_json_schema()
    for section in schema.get("$defs", {}).values():
        section.pop("required", None)  # `defaults` may supply any key.
    schema["patternProperties"] = {f"^{SCRATCH_PREFIX}": {}}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_relaxed(schema), "title": f"orch {name}"}


def _relaxed(node: dict[str, Any]) -> dict[str, Any]:
    node = {key: value for key, value in node.items() if key not in ("default", "title")}
    for key in ("$defs", "properties"):
        if key in node:
            node[key] = {name: _relaxed(child) for name, child in node[key].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = _relaxed(node[key])
    if "anyOf" in node:
        node["anyOf"] = list(map(_relaxed, node["anyOf"]))
    if "properties" in node:
        node.setdefault("additionalProperties", False)
    match node.get("type"):
        case "array":  # One value may stand for a list.
            about = {key: node.pop(key) for key in ("description",) if key in node}
            return {**about, "anyOf": [node, node.get("items", {}), {"type": _SCALARS}]}
        case "object":
            return {**node, "type": ["object", "null"]}
        case "string" | "number" | "integer":  # A name may look like a number, and a number may have a unit.
            return {**node, "type": _SCALARS}
    return node
