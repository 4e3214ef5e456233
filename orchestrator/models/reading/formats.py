"""What a backend says about a format of models: how to know it, read it, write it and run it on the host."""

from __future__ import annotations

import math
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.lazy import Array
from orchestrator.models.model import Model
from orchestrator.models.reading.identify import Content, Kind
from orchestrator.models.reading.protobuf import Malformed
from orchestrator.models.toolchains.tools import Tool

_MOST_DIMENSIONS = 64  # This is NumPy's limit.


@dataclass(frozen=True)
class ModelFile:
    path: Path
    kind: Kind | None = None
    weights: Path | None = None  # The user named the weights' file, because it is not beside this one.


@dataclass(frozen=True)
class Reader:
    """Reads the files whose names say that they are one thing. `read` raises `Malformed` if they are not."""

    description: str
    read: Callable[[ModelFile], Model]
    suffixes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # A whole name wins over another reader's suffix.
    # What the content must be, if it matters. With `None` among them, the reader gets to explain an unknown file.
    kinds: tuple[Kind | None, ...] = ()
    # Where a folder holds a model and its conversions, the lowest rank is taken. Without one, it is never looked for.
    rank: int | None = None
    reads_folders: bool = False
    takes_weights: bool = False
    is_default: bool = False  # It gets the files whose names no reader knows.


def copy_model(model: Model, output: Path) -> None:
    """Writes a model that is one file or one folder."""
    for name, file in model.files.items():
        join_files([file], output / name if model.path.is_dir() else output)


@dataclass(frozen=True)
class Format:
    name: str
    runtime: str  # A job that names no runtime gets this one.
    readers: Sequence[Reader]
    identify: Callable[[Content], Kind | None] = lambda _content: None
    # Such a file ran on this runtime before it had its own. So that no baseline moves, it still does, with a notice.
    former_runtime: str | None = None
    file_name: str | None = None  # A step that makes such a model calls it this.
    write: Callable[[Model, Path], None] = copy_model
    weights_beside: Callable[[Path], Path | None] = lambda _output: None  # `write` puts a second file here.
    may_be_folder: bool = False  # An output's name then need not end as `file_name` does.
    stock_names: tuple[str, ...] = ()  # Its tools give any model's files these names, so the folder names the model.
    references: Sequence[Tool] = ()  # Any of these runs it on the host's CPU.
    checker: Tool | None = None  # It reports a `problem` with an invalid model.
    main_file: Callable[[Path], Path] = lambda path: path  # It leads from any of a model's files to the one to read.
    read_function: Callable[[Path, str], Model] | None = None  # It reads `file.py:function`.
    stray_suffixes: tuple[str, ...] = ()  # A folder that has only such a file is refused with that file's explanation.
    refuses_linked_weights: bool = False  # Its loader will not open a weights file that has a second hard link.
    # Its own files of one tensor, by suffix. Each function gives the tensor's name and values.
    tensor_readers: Mapping[str, Callable[[Path], tuple[str, Array]]] = field(default_factory=dict)


def element_count(shape: Sequence[int]) -> int:
    """Thousands of dimensions would give a number that takes minutes to work out, and that Python will not print."""
    if len(shape) > _MOST_DIMENSIONS:
        raise Malformed(f"it has a tensor of {len(shape):,} dimensions")
    return math.prod(shape)


def join_files(sources: Sequence[Path], destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    with destination.open("wb") as file:
        for source in sources:
            with source.open("rb") as content:
                shutil.copyfileobj(content, file)
