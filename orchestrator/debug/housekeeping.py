"""Freeing space: the host's cache, devices' caches and old runs. What is in use, or is not orch's, stays."""

from __future__ import annotations

import fcntl
import os
import re
import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from orchestrator import registry
from orchestrator.devices.bundle import recipe
from orchestrator.devices.facts import read_facts
from orchestrator.devices.remote import eviction, leftovers
from orchestrator.devices.remote.commands import Commands
from orchestrator.devices.remote.lease import Holder, Lease, current_holder
from orchestrator.devices.remote.link import Link
from orchestrator.errors import DeviceError, InputError
from orchestrator.host.cache import IN_USE, cache_root
from orchestrator.host.cache_entries import entries_in
from orchestrator.host.hashes import sha256_of
from orchestrator.host.removal import is_file, is_folder, remove, size_of
from orchestrator.host.threads import on_devices
from orchestrator.results.store import DATABASE, Store
from orchestrator.results.types import Cleaned, Facts, Failure, RunSummary
from orchestrator.spec.inventory import Device
from orchestrator.sweep.device.lease_keeper import LeaseKeeper
from orchestrator.sweep.observer import Observer

_AS_ITS_OWNER = "Delete it as its owner, or as root."
_KEPT_FILE = re.compile(r"[0-9a-f]{64}")
_HALF_KEPT_FILE = re.compile(r"[0-9a-f]{16}\.part")


def clean_host_cache(*, dry_run: bool) -> Cleaned:
    root = cache_root()
    cleaned = Cleaned(kind="host-cache", name=str(root))
    with _reporting(cleaned):
        if not entries_in(root, registry.steps()):
            return cleaned
        with (root / IN_USE).open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise _busy("another orch is using it") from None
            entries = entries_in(root, registry.steps())
            _free(entries, cleaned, _remove_entry, dry_run)
            for folder in set() if dry_run else {entry.parent for entry in entries}:
                with suppress(OSError):  # It stays if it holds anything else.
                    folder.rmdir()
    return cleaned


def clean_runs(store: Store, keep: int, older_than: float, *, dry_run: bool) -> list[Cleaned]:
    """Those that are both old enough and not among the newest `keep`. A named run stays, with its reruns."""
    if not (store.folder / DATABASE).exists():
        return []
    named = {run_id for run_ids in store.names.all().values() for run_id in run_ids}
    old = [run.run_id for run in store.runs()[keep:] if _age_of(run) >= older_than and run.run_id not in named]
    recorded = {sha256 for run_id in old for sha256 in _files_of(store, run_id)}
    runs = [_clean_run(store, run_id, dry_run) for run_id in old]
    gone = {run.name for run in runs if not run.error}
    files = Cleaned(kind="kept-files", name=str(store.kept_files))
    unused = _unused_files(store, [run.run_id for run in store.runs() if run.run_id not in gone])
    ours = [file for file in unused if _is_kept_file(file, recorded)]
    _free(ours, files, remove, dry_run)
    return [*runs, files] if ours else runs


def clean_devices(devices: Sequence[Device], observer: Observer, *, dry_run: bool) -> list[Cleaned]:
    run_id = f"clean-{secrets.token_hex(3)}"
    return on_devices(partial(_clean_device, device, run_id, observer, dry_run) for device in devices)


@contextmanager
def _reporting(cleaned: Cleaned) -> Iterator[None]:
    try:
        yield
    except DeviceError as error:
        cleaned.error = Failure.of(error)
    except OSError as error:
        problem = f"cannot delete {error.filename}: {error.strerror}"
        cleaned.error = Failure(code="host-error", message=problem, fix=_AS_ITS_OWNER)


def _free(paths: Iterable[Path], cleaned: Cleaned, delete: Callable[[Path], None], dry_run: bool) -> None:
    """Counts only what went. One that stays holds up no other."""
    for path in paths:
        size = size_of(path)
        with _reporting(cleaned):
            if not dry_run:
                delete(path)
            cleaned.bytes += size


def _remove_entry(entry: Path) -> None:
    """A folder becomes a draft first, so that nobody takes it for whole when it is half deleted."""
    if is_folder(entry) and entry.suffix != ".draft":
        draft = entry.with_name(f"{entry.name}.draft")
        remove(draft)
        entry = entry.rename(draft)
    remove(entry)


def _clean_run(store: Store, run_id: str, dry_run: bool) -> Cleaned:
    cleaned = Cleaned(kind="run", name=run_id)
    try:
        with _reporting(cleaned), store.running(run_id):
            # The files go first, because on a full disk the database needs room even to delete.
            _free([store.run_folder(run_id)], cleaned, remove, dry_run)
            if not dry_run and not cleaned.error:
                store.forget(run_id)
    except InputError as error:
        cleaned.error = Failure.of(_busy(error.message))
    return cleaned


def _unused_files(store: Store, run_ids: list[str]) -> list[Path]:
    """What none of these runs needs, in the folder of files kept for `orch replay`."""
    files = list(store.kept_files.glob("*"))
    needed: set[str] = set()
    for run_id in run_ids:
        with ExitStack() as lock:
            try:
                lock.enter_context(store.running(run_id))
            except (InputError, OSError):  # A run that is still going, or may be, can yet need any of the files.
                return []
            needed |= _files_of(store, run_id)
    return [file for file in files if file.name not in needed]


def _files_of(store: Store, run_id: str) -> set[str]:
    hashes: set[str] = set()
    for path in store.run_folder(run_id).glob(f"*/{recipe.NAME}"):
        with suppress(ValueError):  # A power loss can cut a recipe short.
            hashes |= recipe.hashes_in(path)
    return hashes


def _is_kept_file(file: Path, recorded: set[str]) -> bool:
    """A file whose runs went in an earlier cleaning is known by its name, which is the hash of its content."""
    if not is_file(file):
        return False
    if file.name in recorded or _HALF_KEPT_FILE.fullmatch(file.name):
        return True
    return bool(_KEPT_FILE.fullmatch(file.name)) and os.access(file, os.R_OK) and sha256_of(file) == file.name


def _clean_device(device: Device, run_id: str, observer: Observer, dry_run: bool) -> Cleaned:
    cleaned = Cleaned(kind="device", name=device.name)
    notify = partial(observer.notice, device.name)
    try:
        device.spec.require_within_reach()
        with closing(Link(device.spec, notify)) as link:
            facts = read_facts(link, device.spec)
            commands = Commands(link, device.spec, is_root=facts.root)
            lease = Lease(link, facts, run_id, device.name)
            with closing(LeaseKeeper(lease, device.spec, commands, facts.workdir, notify)) as keeper:
                if dry_run:
                    cleaned.bytes = _measure_workdir(link, facts)
                else:
                    _empty_workdir(link, facts.workdir, keeper, cleaned)
    except DeviceError as error:
        cleaned.error = Failure.of(error)
    return cleaned


def _measure_workdir(link: Link, facts: Facts) -> int:
    if holder := current_holder(link, facts):
        raise _busy(f"the device is held by {holder}")
    return sum(_contents(link, facts.workdir).values())


def _empty_workdir(link: Link, workdir: str, keeper: LeaseKeeper, cleaned: Cleaned) -> None:
    before: dict[str, int] = {}

    def measure_and_take() -> Holder | None:
        """Taking the lease is what removes the jobs. Only this same cleaning, under another name, is waited for."""
        nonlocal before
        before = _contents(link, workdir)
        if (holder := keeper.try_take()) and holder.run_id != keeper.lease.run_id:
            raise _busy(f"the device is held by {holder}")
        return holder

    keeper.wait_for(measure_and_take, 0, time.sleep)
    try:
        eviction.remove(link, workdir, eviction.cached_files(link, workdir))
        leftovers.remove_pushes(link, workdir)
        after = _contents(link, workdir)
    finally:
        keeper.lease.release()
    cleaned.bytes = sum(max(0, size - after.get(path, 0)) for path, size in before.items())
    if after:
        problem = f"cannot delete {workdir}/{min(after)}" + (f" and {len(after) - 1} more" if len(after) > 1 else "")
        cleaned.error = Failure(code="bad-workdir", message=problem, fix=_AS_ITS_OWNER)


def _contents(link: Link, workdir: str) -> dict[str, int]:
    """The bytes in each thing that a cleaning should remove, by its path in the workdir."""
    cached = {f"cache/{file.name}": file.size for file in eviction.cached_files(link, workdir)}
    return leftovers.measure(link, workdir) | cached


def _busy(problem: str) -> DeviceError:
    return DeviceError("busy", problem, "Clean it when that has ended.")


def _age_of(run: RunSummary) -> float:
    started = datetime.strptime(run.started_at, "%Y-%m-%dT%H:%M:%S%z")
    return (datetime.now(timezone.utc) - started).total_seconds()
