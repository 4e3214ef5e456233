"""Recognising a model from its path."""

from __future__ import annotations

from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.models.builtin import builtin_model
from orchestrator.models.model import Model
from orchestrator.models.nb_file import read_nb
from orchestrator.models.onnx_file import read_onnx
from orchestrator.models.paddle_file import program_file, read_paddle
from orchestrator.models.protobuf import Malformed


def model_path(model: Path | str) -> Path:
    """Text is the name of a built-in model."""
    return builtin_model(model) if isinstance(model, str) else model


def open_model(model: Path | str, weights: Path | None = None) -> Model:
    """Read a model's structure, or say what the file is instead."""
    path, kind = model_path(model), "an ONNX"
    try:
        if path.is_dir():
            path = _only_model_in(path)
        program = program_file(path)
        path = program or path
        if path.stat().st_size == 0:
            raise InputError(f"{path} is empty", "Copy or export the model again.")
        if path.suffix == ".nb":
            kind = "a Paddle Lite"
            return read_nb(path)
        if program or weights:
            kind = "a Paddle"
            return read_paddle(path, weights)
        return read_onnx(path)
    except Malformed as error:
        raise InputError(f"{path} is not {kind} model: {error}", "Copy or export the model again.") from error
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}", "Check its permissions.") from error


def _only_model_in(folder: Path) -> Path:
    files = sorted(path for path in folder.iterdir() if path.is_file())
    found = [path for path in files if path.suffix == ".onnx" or program_file(path) == path]
    found = found or [path for path in files if path.suffix == ".nb"]
    if len(found) != 1:
        raise InputError(f"{folder} holds {len(found) or 'no'} models", "Name the model's file.")
    return found[0]
