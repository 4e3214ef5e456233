"""All that a user's program can depend on, as one line for each flag, YAML key, JSON field and argument."""

import inspect
import json

import typer

import orchestrator
from orchestrator import registry
from orchestrator.cli.main import app
from orchestrator.results import types
from tests.support import doubling_model

JSON_COMMANDS = [
    "run --dry-run", "runs", "show latest", "show none", "compare latest latest", "history", "devices -i lab.yaml",
    "doctor", "clean --keep 0 --dry-run", "toolchain list", "model inspect m.onnx", "model check m.onnx m.onnx",
    "model convert m.onnx --step simplify --output out.onnx",
]  # fmt: skip
# The keys of these mappings are a user's or a machine's, so they are no part of the format.
FREE_KEYS = ("files", "cpu_mhz", "cpu_limit_mhz", "sensors")


def surface(project):
    lines = [*_flags(typer.main.get_command(app), "orch"), *_yaml_keys(project), *_json_fields(project), *_python()]
    return sorted(set(lines))


def _flags(command, name):
    arguments = [one for one in command.params if not one.opts[0].startswith("-")]
    for one in command.params:
        kind = "switch" if getattr(one, "is_flag", False) else "values" if one.multiple or one.nargs < 0 else "value"
        spellings = [f"argument {arguments.index(one)}"] if one in arguments else one.opts
        yield from (f"flag: {name} {spelling}: {kind}, default {one.default!r}" for spelling in spellings)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _flags(inner, f"{name} {word}")


def _yaml_keys(project):
    for file in ("inventory", "playbook"):
        yield from (f"key: {path}" for path in _in_schema(json.loads(project.orch("schema", file).stdout), file))
    for name in registry.runtime_names():
        yield f"runtime: {name}"
        yield from (f"key: options of {name}: {key}" for key in registry.runtime(name).options_type.model_fields)


def _in_schema(root, name):
    def walk(node, path):
        node = root["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        for key, inner in node.get("properties", {}).items():
            yield f"{path}.{key}"
            if key != "defaults":  # it repeats the keys of a device or a job
                yield from walk(inner, f"{path}.{key}")
        for inner in [*node.get("anyOf", []), node.get("items"), node.get("additionalProperties")]:
            if isinstance(inner, dict):
                yield from walk(inner, path)

    return walk(root, name)


def _json_fields(project):
    for record in (types.Run, types.Comparison, types.History, types.DeviceStatus):
        yield from (f"field: {path}" for path in _in_schema(record.model_json_schema(), record.__name__))
    project.run({"job": {"model": doubling_model(project.folder / "m.onnx"), "launches": 2, "repeats": 2}})
    for command in JSON_COMMANDS:
        document = json.loads(project.orch(*command.split(), "--json").stdout)
        yield from (f"json: orch {command}: {path}" for path in _in_document(document, ""))


def _in_document(value, path):
    for item in value if isinstance(value, list) else []:
        yield from _in_document(item, path)
    for key, inner in value.items() if isinstance(value, dict) else []:
        yield f"{path}.{key}"
        if key not in FREE_KEYS:
            yield from _in_document(inner, f"{path}.{key}")


def _python():
    for name in orchestrator.__all__:
        yield f"python: {name}"
        if not inspect.isfunction(function := getattr(orchestrator, name)):
            continue
        for position, one in enumerate(inspect.signature(function).parameters.values()):
            place = f"at {position}" if one.kind == one.POSITIONAL_OR_KEYWORD else one.kind.description
            yield f"python: {name}({one.name}) {place}"
            if one.default is not one.empty:
                yield f"python: {name}({one.name}) may be left out"
