"""Which entry of `inputs` describes each of a model's inputs."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.errors import InputError, suggest
from orchestrator.models.data import files
from orchestrator.models.data.saved_sets import saved_tensors
from orchestrator.spec.inputs import InputSpec


class Member(InputSpec):
    """An entry that takes one array of its `.npz` file."""

    member: str


def entries_for(specs: Sequence[InputSpec], names: Sequence[str]) -> list[InputSpec]:
    """One for each name. An exact name wins, and then the glob that spells out the most."""
    by_name: dict[str | None, InputSpec] = {}
    globs = []
    for spec in spelled_out(specs, names):
        if spec.name is None:
            problem = f"{len(specs)} inputs are given, and the model has {len(names)}"
            raise InputError(problem, f"It has: {', '.join(names)}.")
        if not any(map(spec.selects, names)):
            raise InputError(f"the model has no input '{spec.name}'", suggest(spec.name, names))
        if spec.name in by_name:
            raise InputError(f"input '{spec.name}' is given twice", "Give each entry its 'name'.")
        by_name[spec.name] = spec
        if spec.name not in names:
            globs.append(spec)
    globs.sort(key=lambda spec: -len(str(spec.name).replace("*", "")))
    return [by_name.get(name) or next((one for one in globs if one.selects(name)), InputSpec()) for name in names]


def spelled_out(specs: Sequence[InputSpec], names: Sequence[str] | None) -> list[InputSpec]:
    """The entries under their inputs' names, with a set of tensors taken apart into an entry for each.

    `names` is None for a model that does not declare its inputs, whose entries can only go by position.
    """
    sets = [spec for spec in specs if is_set(spec)]
    if len(sets) > 1 and any(map(_is_folder, sets)):
        raise InputError("the inputs are given twice", "Give one folder; a matrix over 'inputs' runs several.")
    spec = next((one for one in sets if _is_folder(one) or len(specs) == 1 or len(sets) == 1), None)
    if names is None:
        return _by_position(specs, spec)
    entries = []
    for position, one in enumerate(specs):
        bare = one.model_copy(update={"data": None}) if one is spec else one
        if one is not spec or bare.model_dump(exclude_defaults=True):
            entries.append(bare.model_copy(update={"name": one.name or next(iter(names[position:]), None)}))
    return _with_set(entries, spec, names) if spec else entries


def is_set(spec: InputSpec) -> bool:
    """Whether it gives several inputs at once: a folder of tensors, or an `.npz` file that no input is named for."""
    if spec.data is None or isinstance(spec, Member):
        return False
    return _is_folder(spec) or (spec.name is None and files.kind_of(spec.data) == "npz")


def _is_folder(spec: InputSpec) -> bool:
    return spec.data is not None and spec.data.is_dir()


def _parts(spec: InputSpec) -> list[InputSpec]:
    """Each has the name that it was saved under, if any."""
    assert spec.data is not None
    if not _is_folder(spec):
        members = files.members_of(spec.data)
        return [Member(name=None if name.startswith("arr_") else name, data=spec.data, member=name) for name in members]
    if spec.name:
        raise InputError(f"{spec.data} is a folder, and '{spec.name}' takes one file", "Name the file, or no input.")
    return [InputSpec(name=name or None, data=path) for name, path in saved_tensors(spec.data, "input")]


def _by_position(specs: Sequence[InputSpec], spec: InputSpec | None) -> list[InputSpec]:
    if spec is None:
        return list(specs)
    parts = _parts(spec)
    position = specs.index(spec)
    first = parts[0].model_copy(update={"shape": spec.shape, "dtype": spec.dtype})
    return [*specs[:position], first, *parts[1:], *specs[position + 1 :]]


def _with_set(entries: list[InputSpec], spec: InputSpec, names: Sequence[str]) -> list[InputSpec]:
    """An entry that has values of its own keeps them, and one that only has a shape or type gets the set's."""
    parts = _parts(spec)
    own = {entry.name for entry in entries if _has_values(entry)}
    if not any(part.name in names for part in parts) and (_is_folder(spec) or len(parts) == 1 or not parts[0].name):
        if len(parts) > len(names):
            problem = f"{spec.data} holds {len(parts)} inputs, and the model has {len(names)}"
            raise InputError(problem, f"It has: {', '.join(names)}.")
        places = names if len(parts) > 1 or _is_folder(spec) else [name for name in names if name not in own]
        parts = [part.model_copy(update={"name": name}) for part, name in zip(parts, places, strict=False)]
    given = {part.name: part for part in parts}
    strays = [str(name) for name in given if name not in names]
    missing = [name for name in names if name not in given and not any(entry.selects(name) for entry in entries)]
    # Arrays that no input takes are harmless, unless one of them may be a misspelling.
    if strays and (missing or len(strays) == len(given)):
        wanted = (missing or names or ["any input"])[0]
        fix = f"Save it under that name, or give it a 'value'. The model has no input '{strays[0]}'."
        raise InputError(f"{spec.data} has nothing for input '{wanted}'", fix)
    merged = []
    for entry in entries:
        part = given.pop(entry.name, None)
        settings = entry.model_dump(exclude_defaults=True)
        merged.append(part.model_copy(update=settings) if part and entry.name not in own else entry)
    return merged + [part for name, part in given.items() if name in names]


def _has_values(spec: InputSpec) -> bool:
    return spec.data is not None or spec.value is not None or spec.range is not None
