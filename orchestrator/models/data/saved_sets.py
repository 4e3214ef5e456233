"""A `test_data_set_N` folder, in which a model's publisher has saved inputs and the outputs that they give."""

from __future__ import annotations

import re
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.models.data import files, tensors
from orchestrator.models.model import SEQUENCE_OR_MAP, Model


def saved_tensors(folder: Path, side: str) -> list[tuple[str, Path]]:
    """The folder's `input` or `output` files in order, each with its tensor's name. That is empty if it has none."""
    try:
        found = [(re.fullmatch(rf"{side}_(\d+)\.(pb|npy)", path.name.lower()), path) for path in folder.iterdir()]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}", "Check its permissions.") from error
    paths = {int(match[1]): path for match, path in sorted(found, key=lambda pair: pair[1]) if match}
    if side == "input" and not paths:
        inner = min(folder.glob("test_data_set_*"), default=None)
        fix = f"Name one set, such as {inner}." if inner else f"Name a test_data_set_N folder. {tensors.FORMS}"
        raise InputError(f"{folder} is a folder with no input_0.pb in it", fix)
    if gaps := set(range(len(paths))) - paths.keys():
        raise InputError(f"{folder} has no {side}_{min(gaps)}.pb", "Copy or download the folder again.")
    ordered = [paths[number] for number in sorted(paths)]
    return [(files.read_named(path)[0] if files.kind_of(path) == "tensor" else "", path) for path in ordered]


def saved_outputs(folder: Path, model: Model) -> list[Path]:
    """In the model's order. There are none for a model whose outputs are not all plain tensors."""
    if any(info.dtype == SEQUENCE_OR_MAP for info in model.outputs or []):
        return []
    saved = saved_tensors(folder, "output")
    by_name = dict(saved)
    names = [info.name for info in model.outputs or []]
    if len(names) == len(saved) and set(names) == by_name.keys():
        return [by_name[name] for name in names]
    return [path for _, path in saved]
