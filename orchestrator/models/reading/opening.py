"""Recognising a model from its path, or saying what the file is instead."""

from __future__ import annotations

from pathlib import Path

from orchestrator import registry
from orchestrator.errors import InputError, suggest
from orchestrator.models.model import Model, TensorInfo
from orchestrator.models.reading.archives import is_archive, unpacked
from orchestrator.models.reading.formats import ModelFile, Reader
from orchestrator.models.reading.identify import COPY_AGAIN, Kind, identify
from orchestrator.models.reading.protobuf import Malformed
from orchestrator.spec.playbook import BUILTIN
from orchestrator.spec.steps import split_function


def model_path(model: Path | str) -> Path:
    """Text is the name of a built-in model."""
    if isinstance(model, Path):
        return model
    makers = {BUILTIN + name: make for backend in registry.backends() for name, make in backend.builtin_models.items()}
    if model not in makers:
        raise InputError(f"there is no model '{model}'", suggest(model, makers))
    return makers[model]()


def open_model(model: Path | str, weights: Path | None = None) -> Model:
    """Read a model's structure. `weights` is the model's second file, where it is not beside the first."""
    path, function = split_function(model_path(model).absolute())
    formats = registry.formats().values()
    try:
        if function:
            return next(one.read_function for one in formats if one.read_function)(path, function)
        if path.is_dir():
            if (reader := _reader_by_name(path)) and reader.reads_folders:
                return _read(reader, ModelFile(path))
            path = _only_model_in(path, str(path))
        elif is_archive(path):
            _refuse_unusable(path)
            path = _only_model_in(unpacked(path), str(path))
        for one in formats:
            path = one.main_file(path)
        file = ModelFile(path, _refuse_unusable(path), weights)
        return _read(_reader(file), file)
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}", "Check its permissions.") from error
    except RecursionError as error:
        raise InputError(f"cannot read {path}: it is nested too deeply", COPY_AGAIN) from error
    except MemoryError as error:
        raise InputError(f"cannot read {path}: it needs more memory than there is", COPY_AGAIN) from error


def _read(reader: Reader, file: ModelFile) -> Model:
    try:
        if reader.kinds and file.kind not in reader.kinds:
            raise Malformed("it is cut short, or in some other format")
        model = reader.read(file)
        if not all(map(_is_sound, [*(model.inputs or []), *(model.outputs or [])])):
            raise Malformed("its inputs or outputs are damaged")
        return model
    except Malformed as error:
        problem = f"{file.path} is not {reader.description}"
        if file.kind and file.kind.description != reader.description:
            fix = f"Rename it to end in {file.kind.suffix}."
            raise InputError(f"{problem}: it is {file.kind.description}", fix) from error
        raise InputError(f"{problem}: {error}", COPY_AGAIN) from error


def _is_sound(tensor: TensorInfo) -> bool:
    """A format that describes its tensors in text can put a value of any type there."""
    sizes = (isinstance(size, str | None) or (type(size) is int and abs(size) < 2**63) for size in tensor.shape or ())
    return isinstance(tensor.name, str) and all(sizes)


def _refuse_unusable(path: Path) -> Kind | None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file", "Name the model's file or folder.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty", COPY_AGAIN)
    if path.suffix == ".py":
        raise InputError(f"{path} is a script", f"Name the function that returns the model: {path.name}:FUNCTION")
    kind = identify(path)
    if kind and kind.fix:
        raise InputError(f"{path} is {kind.description}", kind.fix)
    return kind


def _readers() -> list[Reader]:
    return [reader for one in registry.formats().values() for reader in one.readers]


def _reader_by_name(path: Path) -> Reader | None:
    by_name = (reader for reader in _readers() if path.name in reader.names)
    by_suffix = (reader for reader in _readers() if path.suffix.lower() in reader.suffixes)
    return next(by_name, None) or next(by_suffix, None)


def _reader(file: ModelFile) -> Reader:
    """The file's name decides, except that a model whose weights are named apart may have any name."""
    for reader in _readers() if file.weights else []:
        if reader.takes_weights and file.kind in reader.kinds:
            return reader
    return _reader_by_name(file.path) or next(reader for reader in _readers() if reader.is_default)


def _only_model_in(folder: Path, label: str) -> Path:
    """Where a folder holds a model and its conversions, the one that runs most widely is taken."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    files = [path for path in entries if path.is_file()]
    # A suffix in capitals counts only where nothing else does.
    ranks = {
        path: (path.suffix != path.suffix.lower(), reader.rank)
        for path in files
        if (reader := _reader_by_name(path)) and reader.rank is not None
    }
    for rank in sorted(set(ranks.values())):
        found = [path for path in ranks if ranks[path] == rank and not ((kind := identify(path)) and kind.is_part)]
        if len(found) > 1:
            names = ", ".join(path.name for path in found[:5])
            raise InputError(f"{label} holds {len(found)} models: {names}", "Name the file of one.")
        if found:
            return found[0]
    for path in files:  # These only look like models, and opening one says what it is.
        if any(path.suffix in one.stray_suffixes for one in registry.formats().values()):
            return path
    inner = [path for path in entries if path.is_dir() and not path.is_symlink()]
    if len(inner) != 1:
        raise InputError(f"{label} holds no models", "Name the model's file.")
    return _only_model_in(inner[0], label)
