"""The files that a job was planned with. A job must never run, or be judged, with other bytes in their place."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator.devices.accelerators import Accelerator
from orchestrator.devices.bundle.files import Blob, File, Tree
from orchestrator.devices.bundle.kits import check_kit, pick_kit
from orchestrator.errors import InputError, JobError
from orchestrator.host.hashes import Version, sha256_of, sha256_of_each, version_of
from orchestrator.models.data.calibration import is_sample
from orchestrator.results.store import DATABASE
from orchestrator.results.types import Facts
from orchestrator.runtimes.base import Job
from orchestrator.spec.inventory import Kit
from orchestrator.spec.section import Section
from orchestrator.spec.steps import Calibrated

_FIX = "Leave a job's files alone during a run. `orch run --rerun-failed RUN` uses them as they are now."


@dataclass(frozen=True)
class FixedFiles:
    versions: Mapping[Path, Version] = field(default_factory=dict)
    # A file with a hash may be touched, or written again with the same bytes.
    hashes: Mapping[Path, str] = field(default_factory=dict)
    sample_folder: Path | None = None  # A step picks from whatever this holds, so a new sample is a change too.

    @classmethod
    def of(cls, paths: Iterable[Path], unhashed: Iterable[Path] = ()) -> FixedFiles:
        hashed = dict.fromkeys(paths)
        try:
            return cls({path: version_of(path) for path in (*hashed, *unhashed)}, sha256_of_each(hashed))
        except OSError as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}", "Fix or remove it.") from error

    def check(self) -> None:
        for path, planned in self.versions.items():
            with suppress(OSError):
                if (now := version_of(path)) == planned or sha256_of(path, now) == self.hashes.get(path):
                    continue
            change = "has changed" if path.exists() else "has gone"
            raise JobError("file-changed", f"{path} {change} since the run was planned", _FIX)
        if self.sample_folder and (new := set(_samples_in(self.sample_folder)) - self.versions.keys()):
            raise JobError("file-changed", f"{min(new)} has been added since the run was planned", _FIX)


@contextmanager
def unchanged(*groups: FixedFiles | FixedKit) -> Iterator[None]:
    """For a block that reads these files. If one has changed, that also explains whatever else the block raised."""
    try:
        yield
    except Exception:
        require_unchanged(groups)
        raise
    require_unchanged(groups)


def require_unchanged(groups: Iterable[FixedFiles | FixedKit]) -> None:
    for group in groups:
        group.check()


def planned_blobs(tree: Tree, groups: Iterable[FixedFiles | FixedKit]) -> dict[str, Blob]:
    """What the device's copies must hold. Only the files that the plan did not hash are looked at."""
    hashed = [group for group in groups if isinstance(group, FixedFiles) and group.hashes]

    def blob_of(file: File) -> Blob:
        for group in hashed:
            if sha256 := group.hashes.get(file.source):
                return Blob(file.source, sha256, group.versions[file.source].size, file.executable, file.unpack)
        return Blob.of(file)

    return {name: blob_of(entry) for name, entry in tree.items() if isinstance(entry, File)}


class PickedFiles:
    """Which files of a vendor's tree a device gets is known only once it is reached, so they are fixed then."""

    def __init__(self) -> None:
        self._by_kit: dict[Kit, FixedFiles] = {}
        self._lock = threading.Lock()

    def pick(self, kit: Kit, facts: Facts, accelerator: Accelerator | None) -> Tree:
        tree = pick_kit(kit, facts, accelerator)
        own = check_kit(kit)
        paths = [entry.source for name, entry in tree.items() if isinstance(entry, File) and name not in own]
        with self._lock:
            known = self._by_kit.get(kit, FixedFiles())
            new = FixedFiles.of(path for path in paths if path not in known.versions)
            self._by_kit[kit] = FixedFiles({**known.versions, **new.versions}, {**known.hashes, **new.hashes})
        return tree

    def check(self, kit: Kit) -> None:
        self._by_kit.get(kit, FixedFiles()).check()


@dataclass(frozen=True)
class FixedKit:
    """All that has been picked from one kit so far."""

    picked: PickedFiles
    kit: Kit

    def check(self) -> None:
        self.picked.check(self.kit)


class Fixer:
    """Fixes each set of files once, however many jobs share it."""

    def __init__(self) -> None:
        self._fix = cache(FixedFiles.of)
        self._fix_samples = cache(_fix_samples)

    def tree(self, tree: Tree) -> FixedFiles:
        """A folder that a job takes along may hold the store, which the run itself changes."""
        paths = [entry.source for entry in tree.values() if isinstance(entry, File)]
        for store in [path.parent for path in paths if path.name == DATABASE]:
            paths = [path for path in paths if not path.is_relative_to(store)]
        return self._fix(tuple(paths))

    def model(self, job: Job[Any]) -> FixedFiles:
        """The model, and what its outputs are checked with."""
        models = [path for model in (job.source, job.reference) if model for path in model.files.values()]
        data = [one.data for one in job.spec.inputs if one.data] if job.source else []
        return self._fix((*models, *data, *(job.spec.check.golden if job.spec.check else [])))

    def others(self, job: Job[Any]) -> list[FixedFiles]:
        """Its `files`, and those that its options and steps name."""
        steps = [step.options for step in job.spec.prepare]
        named = [path for section in (job.options, *steps) for path in _files_named_in(section)]
        # Only a script's code counts, since it may itself write to the other files that it mentions.
        named += [path for options in steps for path in options.extra_files() if path.suffix == ".py"]
        samples = [options.calibration for options in steps if isinstance(options, Calibrated) and options.calibration]
        return [self.tree(job.files), self._fix(tuple(named)), *map(self._fix_samples, filter(Path.is_dir, samples))]


def _fix_samples(folder: Path) -> FixedFiles:
    """They are not hashed, since a step reads few of what may be a whole data set."""
    return replace(FixedFiles.of([], unhashed=_samples_in(folder)), sample_folder=folder)


def _samples_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if is_sample(path) and path.exists()]


def _files_named_in(section: Section) -> list[Path]:
    values = [item for _, value in section for item in (value if isinstance(value, list) else [value])]
    return [value for value in values if isinstance(value, Path) and value.is_file()]
