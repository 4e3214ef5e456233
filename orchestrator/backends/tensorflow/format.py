"""TensorFlow's models. Only TensorFlow can read them, so orch notes just their kind and their files."""

from __future__ import annotations

import glob

from orchestrator.errors import InputError
from orchestrator.models.model import Model
from orchestrator.models.reading.formats import Format, ModelFile, Reader
from orchestrator.models.reading.identify import Content, Kind
from orchestrator.models.reading.protobuf import Message
from orchestrator.models.toolchains.tools import Tool

GRAPHDEF = Kind("a TensorFlow GraphDef", ".pb")
KERAS = Kind("a Keras model", ".keras")
HDF5 = Kind("a Keras HDF5 file", ".h5")
_NAMES: dict[Kind | None, str] = {GRAPHDEF: "GraphDef", KERAS: "Keras", HDF5: "Keras"}


def _identify(content: Content) -> Kind | None:
    if content.head.startswith(b"\x89HDF\r\n"):
        return HDF5
    if {"config.json", "metadata.json"} <= set(content.zip_names):
        return KERAS
    # A GraphDef has no signature, so it is known by a first node with a name and an operator.
    node = content.protobuf.message(1)
    return GRAPHDEF if node.text(1) and node.text(2).isidentifier() else None


def _read_file(file: ModelFile) -> Model:
    return Model("tensorflow", file.path, {file.path.name: file.path}, details={"kind": _NAMES[file.kind]})


def _read_saved_model(source: ModelFile) -> Model:
    path = source.path
    Message.from_file(path)  # This raises if the file is cut short.
    parts = sorted(file for name in ("variables", "assets") for file in (path.parent / name).rglob("*"))
    files = {file.relative_to(path.parent).as_posix(): file for file in [path, *parts] if file.is_file()}
    return Model("tensorflow", path, files, details={"kind": "SavedModel"})


def _read_checkpoint(source: ModelFile) -> Model:
    """From its `.meta` or `.index` file."""
    path = source.path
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


FORMAT = Format(
    "tensorflow",
    runtime="onnxruntime",
    readers=[
        Reader("a SavedModel", _read_saved_model, names=("saved_model.pb",), rank=1),
        Reader("a TensorFlow checkpoint", _read_checkpoint, (".meta",), rank=2),
        Reader("a TensorFlow checkpoint", _read_checkpoint, (".index",)),
        Reader("a TensorFlow model", _read_file, (".pb",), kinds=(GRAPHDEF,), rank=2),
        Reader("a Keras model", _read_file, (".keras",), kinds=(KERAS,), rank=2),
        Reader("a Keras model", _read_file, (".h5", ".hdf5"), kinds=(HDF5,), rank=2),
    ],
    identify=_identify,
    references=[Tool("tensorflow", "orchestrator.backends.tensorflow.workers.framework:run", ("tensorflow",))],
    stray_suffixes=(".index",),
)
