"""Recognising a model from its path, or saying what the file is instead."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.models import coreml_file, identify, source_files
from orchestrator.models.archives import is_archive, unpacked
from orchestrator.models.builtin import builtin_model
from orchestrator.models.identify import COPY_AGAIN, Kind
from orchestrator.models.model import Model
from orchestrator.models.nb_file import read_nb
from orchestrator.models.onnx_file import read_onnx
from orchestrator.models.paddle_file import program_file, read_paddle
from orchestrator.models.protobuf import Malformed
from orchestrator.models.rknn_file import read_rknn
from orchestrator.spec.steps import split_function

# The formats that only a framework reads, and the kinds of file that each suffix may hold.
_TORCH = (identify.EXPORTED_PROGRAM, identify.TORCHSCRIPT, identify.PICKLED_MODULE)
_SOURCES: dict[str, tuple[str, tuple[Kind, ...]]] = {
    **dict.fromkeys([".pt", ".pth", ".pt2", ".ts", ".torchscript"], ("a PyTorch model", _TORCH)),
    ".pb": ("a TensorFlow model", (identify.GRAPHDEF,)),
    ".tflite": ("a TFLite model", (identify.TFLITE,)),
    ".keras": ("a Keras model", (identify.KERAS,)),
    **dict.fromkeys([".h5", ".hdf5"], ("a Keras model", (identify.HDF5,))),
}


def model_path(model: Path | str) -> Path:
    """Text is the name of a built-in model."""
    return builtin_model(model) if isinstance(model, str) else model


def open_model(model: Path | str, weights: Path | None = None) -> Model:
    """Read a model's structure. `weights` is a Paddle model's second file, where it is not beside the first."""
    path, function = split_function(model_path(model).absolute())
    try:
        if function:
            return source_files.read_script(path, function)
        if path.is_dir() and path.suffix.lower() in coreml_file.SUFFIXES:
            return _open_as(identify.COREML.description, coreml_file.read_coreml, path, None)
        if path.is_dir():
            path = _only_model_in(path, str(path))
        elif is_archive(path):
            _refuse_unusable(path)
            path = _only_model_in(unpacked(path), str(path))
        return _open_file(_main_file(path), weights)
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}", "Check its permissions.") from error


def _main_file(path: Path) -> Path:
    program = program_file(path)
    if program is None or program.exists():
        return program or path
    if program.with_suffix(".json").exists():  # Paddle 3's, which is refused with an explanation
        return program.with_suffix(".json")
    raise InputError(f"{path} holds a Paddle model's weights, and {program.name} is missing", "Put it beside them.")


def _open_file(path: Path, weights: Path | None) -> Model:
    kind = _refuse_unusable(path)
    return _open_as(*_reader(path, kind, weights), path, kind)


def _open_as(expected: str, read: Callable[[Path], Model], path: Path, kind: Kind | None) -> Model:
    try:
        return read(path)
    except Malformed as error:
        if kind and kind.description != expected:
            fix = f"Rename it to end in {kind.suffix}."
            raise InputError(f"{path} is not {expected}: it is {kind.description}", fix) from error
        raise InputError(f"{path} is not {expected}: {error}", COPY_AGAIN) from error


def _refuse_unusable(path: Path) -> Kind | None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file", "Name the model's file or folder.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty", COPY_AGAIN)
    if path.suffix == ".py":
        raise InputError(f"{path} is a script", f"Name the function that returns the model: {path.name}:FUNCTION")
    kind = identify.identify(path)
    if kind and kind.fix:
        raise InputError(f"{path} is {kind.description}", kind.fix)
    return kind


def _reader(path: Path, kind: Kind | None, weights: Path | None) -> tuple[str, Callable[[Path], Model]]:
    """What the file's name says that it is, and how to read that."""
    suffix = path.suffix.lower()
    if suffix == ".nb":
        return identify.NB.description, _only_if(kind, identify.NB, read_nb)
    if suffix == ".om":
        return identify.OM.description, _read_om if kind == identify.OM else _malformed
    if suffix == ".rknn":
        return identify.RKNN.description, _only_if(kind, identify.RKNN, read_rknn)
    if suffix in coreml_file.SUFFIXES:
        return identify.COREML.description, coreml_file.read_coreml
    if program_file(path) or (weights and suffix != ".onnx"):
        return identify.PADDLE.description, _only_if(kind, identify.PADDLE, partial(read_paddle, weights=weights))
    if path.name == source_files.SAVED_MODEL:
        return "a SavedModel", source_files.read_saved_model
    if suffix in (".meta", ".index"):
        return "a TensorFlow checkpoint", source_files.read_checkpoint
    if suffix in _SOURCES:
        expected, kinds = _SOURCES[suffix]
        return expected, partial(source_files.read_single_file, kind=kind) if kind and kind in kinds else _malformed
    return identify.ONNX.description, _only_if(kind, identify.ONNX, read_onnx)


def _only_if(kind: Kind | None, expected: Kind, read: Callable[[Path], Model]) -> Callable[[Path], Model]:
    """A file of no known kind goes to the reader, which can say best what is wrong with it."""
    return read if kind in (None, expected) else _malformed


def _read_om(path: Path) -> Model:
    """What it takes and gives is left to AscendCL, on the device."""
    return Model("om", path, {"model.om": path})


def _malformed(_path: Path) -> Model:
    raise Malformed("it is cut short, or in some other format")


def _only_model_in(folder: Path, label: str) -> Path:
    """Where a folder holds a model and its conversions, the one that runs most widely is taken."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    files = [path for path in entries if path.is_file()]
    for is_model in (
        lambda path: path.suffix == ".onnx" or program_file(path) == path,
        lambda path: path.suffix in (".nb", ".om", ".rknn") or path.name == source_files.SAVED_MODEL,
        lambda path: path.suffix in (*_SOURCES, ".meta") and identify.identify(path) != identify.CAFFE2,
    ):
        found = list(filter(is_model, files))
        if len(found) > 1:
            names = ", ".join(path.name for path in found[:5])
            raise InputError(f"{label} holds {len(found)} models: {names}", "Name the file of one.")
        if found:
            return found[0]
    for path in files:  # what only looks like a model, and gets an explanation when it is opened
        if path.suffix in (".pb", ".pdiparams", ".pdparams", ".safetensors", ".index"):
            return path
    inner = [path for path in entries if path.is_dir() and not path.is_symlink()]
    if len(inner) != 1:
        raise InputError(f"{label} holds no models", "Name the model's file.")
    return _only_model_in(inner[0], label)
