"""A data set in any of its three forms: a folder of classes, a list file, or an `.npz`."""

from __future__ import annotations

import hashlib
import os
import random
import re
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.host.cache import cached, key_of
from orchestrator.host.hashes import sha256_of
from orchestrator.host.room import free_bytes
from orchestrator.lazy import Array, np
from orchestrator.models.data import tensors
from orchestrator.models.evaluating.list_file import SAMPLE_SUFFIXES, read_list

LABELS = "labels"
_FORMS = "Name a folder with a subfolder of images for each class, a list of PATH LABEL lines, or an .npz."
_WHOLE_NUMBER = r"[+-]?\d{1,18}(\.0*)?"


@dataclass(frozen=True)
class DataSet:
    """A sample is known by its row: its position in the whole of the data."""

    path: Path
    rows: Sequence[int]  # These are the samples in use.
    labels: Array | None
    files: Sequence[Path] = ()  # Each row has an image or a .npy file, unless the data is an .npz.
    lines: Sequence[int] = ()  # Each row has its line, if the data is a list.
    arrays: dict[str, Path] = field(default_factory=dict)  # An .npz's arrays are .npy files in the host's cache.
    named_classes: int = 0  # The labels are the positions of this many names, if the data gave no numbers.

    def split(self, count: int) -> tuple[DataSet, DataSet]:
        """This many samples, or as many as there are, and the rest. It is the same choice every time.

        One is drawn from each stretch of the data. The first few would all be of one class if the data is sorted, and
        so would every tenth if ten classes take turns.
        """
        total = len(self.rows)
        count = min(count, total)
        draw = random.Random(0)
        edges = [index * total // count for index in range(count)] + [total]
        chosen = [self.rows[low + int(draw.random() * (high - low))] for low, high in pairwise(edges)]
        return replace(self, rows=chosen), replace(self, rows=sorted(set(self.rows).difference(chosen)))

    def place_of(self, row: int) -> str:
        if self.lines:
            return f"{self.path}:{self.lines[row]}"
        return str(self.files[row]) if self.files else f"{self.path}, sample {row}"

    def sources(self) -> list[Path]:
        """The user's files that the samples in use come from."""
        own = [self.path] if self.path.is_file() else []
        return own + ([self.files[row] for row in self.rows] if self.files else [])

    def key_of_rows(self, rows: Sequence[int]) -> str:
        """It follows their content, and not their labels or where they lie."""
        return key_of([sha256_of(self.files[row]) for row in rows] if self.files else [sha256_of(self.path), [*rows]])

    def key(self) -> str:
        """Two scores can be compared sample by sample if this is the same."""
        labels = b"" if self.labels is None else self.labels[self.rows].tobytes()
        return key_of(self.key_of_rows(self.rows), hashlib.sha256(labels).hexdigest())


def open_data_set(path: Path) -> DataSet:
    if path.is_dir():
        data = _from_folder(path)
    elif path.suffix.lower() == ".npz":
        data = _from_npz(path)
    elif path.suffix.lower() in SAMPLE_SUFFIXES or not path.is_file() or zipfile.is_zipfile(path):
        raise InputError(f"{path} is not a data set", _FORMS)
    else:
        data = _from_list(path)
    if not data.rows:
        raise InputError(f"{path} holds no samples", _FORMS)
    return data


def _from_folder(folder: Path) -> DataSet:
    entries = sorted(filter(_is_visible, os.listdir(folder)))
    classes = [name for name in entries if (folder / name).is_dir()]
    loose = [folder / name for name in entries if name.lower().endswith(SAMPLE_SUFFIXES) and name not in classes]
    by_class = {name: _samples_under(folder / name) for name in classes}
    files = [file for found in by_class.values() for file in found]
    if not files:
        return DataSet(folder, range(len(loose)), None, loose)
    if loose:
        raise InputError(f"{loose[0]} is in no class's folder", "Move it into one, or out of the data set.")
    # An empty folder still takes its number, or every later class would be off by one.
    labels = np.repeat(_numbered(classes), [len(found) for found in by_class.values()])
    return DataSet(folder, range(len(files)), labels, files, named_classes=_count_names(classes))


def _samples_under(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}", "Fix or remove it.")

    found = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(filter(_is_visible, folders))
        found += [
            Path(parent, one) for one in sorted(names) if _is_visible(one) and one.lower().endswith(SAMPLE_SUFFIXES)
        ]
    return found


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _from_list(path: Path) -> DataSet:
    entries = read_list(path)
    kinds = [_kind_of(entry.label) for entry in entries]
    usual = max(dict.fromkeys(kinds), key=kinds.count, default="")
    for entry, kind in zip(entries, kinds, strict=True):
        if kind != usual:
            problem = f"{path}:{entry.line}: this line has {kind}, and most others have {usual}"
            raise InputError(problem, "Give every line one label of the same kind.")
    labels = _numbered([entry.label for entry in entries]) if entries and entries[0].label else None
    files, lines = [one.file for one in entries], [one.line for one in entries]
    named = _count_names([entry.label for entry in entries])
    return DataSet(path, range(len(entries)), labels, files, lines, named_classes=named)


def _kind_of(label: str) -> str:
    if re.fullmatch(_WHOLE_NUMBER, label):
        return "a class's number"
    if re.fullmatch(r"[-+\d.,;\s]+", label):
        return "other numbers"
    return "a class's name" if label else "no label"


def _count_names(labels: Sequence[str]) -> int:
    distinct = set(labels)
    return len(distinct) if any(_kind_of(label) == "a class's name" for label in distinct) else 0


def _numbered(names: Sequence[str]) -> Array:
    """Numbers stand for themselves. Other names count from 0 in sorted order, as training libraries count them."""
    if all(re.fullmatch(_WHOLE_NUMBER, name) for name in names):
        return np.array([int(name.partition(".")[0]) for name in names], "int64")
    if not _count_names(names):  # Only a metric of the user's own can read these.
        return np.array(names)
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.array([numbers[name] for name in names], "int64")


def _from_npz(path: Path) -> DataSet:
    """It is unpacked once, so that any sample can be read without loading the others."""

    def unpack(folder: Path) -> None:
        if sum(member.file_size for member in members) > free_bytes(folder):
            raise InputError(f"{path} is too large to unpack in {folder.parent}", "Free space, or set ORCH_CACHE.")
        for index, member in enumerate(members):
            with archive.open(member) as source, (folder / f"{index}.npy").open("wb") as target:
                shutil.copyfileobj(source, target)

    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            if not members:
                raise InputError(f"{path} holds no arrays", "Save them with numpy.savez.")
            unpacked = cached("samples", key_of(sha256_of(path)), unpack)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise InputError(f"{path} is not a usable .npz file: {error}", "Save it again with numpy.savez.") from error
    arrays = {member.filename.removesuffix(".npy"): unpacked / f"{index}.npy" for index, member in enumerate(members)}
    counts = {name: _count_in(path, name, file) for name, file in arrays.items()}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name}: {count}" for name, count in counts.items())
        problem = f"the arrays of {path} have different numbers of samples ({listed})"
        raise InputError(problem, "The first axis of each must be the sample.")
    labels = np.asarray(tensors.read_npy(arrays.pop(LABELS))) if LABELS in arrays else None
    return DataSet(path, range(max(counts.values())), labels, arrays=arrays)


def _count_in(path: Path, name: str, file: Path) -> int:
    try:
        shape = tensors.read_npy(file).shape
    except InputError as error:
        raise InputError(f"'{name}' in {path} is not a plain array", "Save it with a numeric dtype.") from error
    return shape[0] if shape else 0
