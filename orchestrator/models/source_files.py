"""PyTorch and TensorFlow models. Only their frameworks can read them, so orch notes just their kind and their files."""

from __future__ import annotations

import glob
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.models import identify
from orchestrator.models.model import Model
from orchestrator.models.protobuf import Message
from orchestrator.models.scripts import script_files

SAVED_MODEL = "saved_model.pb"

SINGLE_FILES = {
    identify.EXPORTED_PROGRAM: ("torch", "exported program"),
    identify.TORCHSCRIPT: ("torch", "TorchScript"),
    identify.PICKLED_MODULE: ("torch", "pickle"),
    identify.GRAPHDEF: ("tensorflow", "GraphDef"),
    identify.TFLITE: ("tensorflow", "TFLite"),
    identify.KERAS: ("tensorflow", "Keras"),
    identify.HDF5: ("tensorflow", "Keras"),
}


def read_single_file(path: Path, kind: identify.Kind) -> Model:
    format, name = SINGLE_FILES[kind]
    # A pickle only names its classes. Their code is imported from beside it.
    code = sorted(path.parent.glob("*.py")) if kind == identify.PICKLED_MODULE else []
    return Model(format, path, {file.name: file for file in [path, *code] if file.is_file()}, details={"kind": name})


def read_script(path: Path, function: str) -> Model:
    files = {f"{index}-{file.name}": file for index, file in enumerate(script_files(path))}
    return Model("torch", path, files, details={"kind": "function", "function": function})


def read_saved_model(path: Path) -> Model:
    Message.from_file(path)  # raises if it is cut short
    parts = sorted(file for name in ("variables", "assets") for file in (path.parent / name).rglob("*"))
    files = {file.relative_to(path.parent).as_posix(): file for file in [path, *parts] if file.is_file()}
    return Model("tensorflow", path, files, details={"kind": "SavedModel"})


def read_checkpoint(path: Path) -> Model:
    """From its `.meta` or `.index` file."""
    graph, index = path.with_suffix(".meta"), path.with_suffix(".index")
    if not graph.is_file():
        problem = f"{path} is a TensorFlow checkpoint with no {graph.name}: weights without their model"
        raise InputError(problem, "Restore it in its own code, and save a SavedModel or a .keras file.")
    Message.from_file(graph)
    shards = sorted(path.parent.glob(f"{glob.escape(path.stem)}.data-*"))
    if not index.is_file() or not shards:
        raise InputError(f"{graph} has no weights beside it", f"Put {index.name} and {path.stem}.data-* there.")
    return Model(
        "tensorflow", graph, {file.name: file for file in [graph, index, *shards]}, details={"kind": "checkpoint"}
    )
