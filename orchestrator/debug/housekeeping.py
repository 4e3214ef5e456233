"""Freeing space: the host's cache, devices' caches and old runs. Whatever is in use stays."""

from __future__ import annotations

import fcntl
import re
import secrets
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from shlex import quote

from orchestrator.devices.bundle import recipe
from orchestrator.devices.facts import read_facts
from orchestrator.devices.remote import eviction
from orchestrator.devices.remote.commands import Commands
from orchestrator.devices.remote.lease import Lease, current_holder
from orchestrator.devices.remote.link import Link
from orchestrator.errors import DeviceError, InputError
from orchestrator.host.cache import IN_USE, KINDS, cache_root
from orchestrator.host.threads import on_devices
from orchestrator.results.store import Store
from orchestrator.results.types import Cleaned, Facts, Failure, RunSummary
from orchestrator.spec.inventory import Device
from orchestrator.sweep.device.lease_keeper import LeaseKeeper
from orchestrator.sweep.observer import Observer

_TIMEOUT_S = 300
_UNFINISHED_PUSHES = "incoming/[0-9]*"
_LEFTOVERS = f"jobs/*.????????.???????? {_UNFINISHED_PUSHES}"


def clean_host_cache(*, dry_run: bool) -> Cleaned:
    root = cache_root()
    cleaned = Cleaned(kind="host-cache", name=str(root))
    folders = [folder for kind in KINDS for folder in (root / kind, root / f"{kind}.old") if folder.is_dir()]
    if not folders:
        return cleaned
    with (root / IN_USE).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            cleaned.error = Failure.of(_busy("another orch is using it"))
            return cleaned
        cleaned.bytes = sum(map(_size_of, folders))
        for folder in [] if dry_run else reversed(folders):
            # It is renamed first, so that nobody sees it half deleted.
            shutil.rmtree(folder.rename(folder.with_suffix(".old")))
    return cleaned


def clean_runs(store: Store, keep: int, older_than: float, *, dry_run: bool) -> list[Cleaned]:
    """Those that are both old enough and not among the newest `keep`. A named run stays, with its reruns."""
    named = {run_id for run_ids in store.names.all().values() for run_id in run_ids}
    old = [run.run_id for run in store.runs()[keep:] if _age_of(run) >= older_than]
    runs = [_clean_run(store, run_id, dry_run) for run_id in old if run_id not in named]
    gone = {run.name for run in runs if not run.error}
    unused = _unused_files(store, [run.run_id for run in store.runs() if run.run_id not in gone])
    files = Cleaned(kind="kept-files", name=str(store.kept_files), bytes=sum(file.stat().st_size for file in unused))
    for file in [] if dry_run else unused:
        file.unlink()
    return [*runs, files] if unused else runs


def clean_devices(devices: Sequence[Device], observer: Observer, *, dry_run: bool) -> list[Cleaned]:
    run_id = f"clean-{secrets.token_hex(3)}"
    return on_devices(partial(_clean_device, device, run_id, observer, dry_run) for device in devices)


def _clean_run(store: Store, run_id: str, dry_run: bool) -> Cleaned:
    cleaned = Cleaned(kind="run", name=run_id)
    folder = store.run_folder(run_id)
    try:
        with store.running(run_id):
            cleaned.bytes = _size_of(folder)
            if not dry_run:
                # The files go first, because on a full disk the database needs room even to delete.
                shutil.rmtree(folder)
                store.forget(run_id)
    except InputError as error:
        cleaned.error = Failure.of(_busy(error.message))
    return cleaned


def _unused_files(store: Store, run_ids: list[str]) -> list[Path]:
    """The files kept for `orch replay` that none of these runs needs."""
    files = list(store.kept_files.glob("*"))
    needed: set[str] = set()
    for run_id in run_ids:
        with ExitStack() as lock:
            try:
                lock.enter_context(store.running(run_id))
            except InputError:  # A run that is still going may yet need any of the files.
                return []
            for path in store.run_folder(run_id).glob(f"*/{recipe.NAME}"):
                with suppress(ValueError):  # A power loss can cut a recipe short.
                    needed |= recipe.hashes_in(path)
    return [file for file in files if file.name not in needed]


def _clean_device(device: Device, run_id: str, observer: Observer, dry_run: bool) -> Cleaned:
    cleaned = Cleaned(kind="device", name=device.name)
    notify = partial(observer.notice, device.name)
    try:
        device.spec.require_within_reach()
        with closing(Link(device.spec, notify)) as link:
            facts = read_facts(link, device.spec)
            commands = Commands(link, device.spec, is_root=facts.root)
            keeper = LeaseKeeper(Lease(link, facts, run_id, device.name), commands, facts.workdir, notify)
            cleaned.bytes = _empty_workdir(link, facts, keeper, dry_run)
    except DeviceError as error:
        cleaned.error = Failure.of(error)
    return cleaned


def _empty_workdir(link: Link, facts: Facts, keeper: LeaseKeeper, dry_run: bool) -> int:
    def in_workdir(command: str) -> str:
        return link.run(f"cd {quote(facts.workdir)} && {command}", timeout=_TIMEOUT_S).stdout.decode(errors="replace")

    # Measured first, since taking the lease is what removes the jobs.
    leftovers = 1024 * sum(map(int, re.findall(r"^\d+", in_workdir(f"du -sk {_LEFTOVERS}"), re.MULTILINE)))
    holder = current_holder(link, facts) if dry_run else keeper.try_take()
    if holder:
        raise _busy(f"the device is held by {holder}")
    try:
        files = eviction.cached_files(link, facts.workdir)
        if not dry_run:
            eviction.remove(link, facts.workdir, files)
            in_workdir(f"rm -rf {_UNFINISHED_PUSHES} state/used")
    finally:
        keeper.lease.release()
    return leftovers + sum(file.size for file in files)


def _busy(problem: str) -> DeviceError:
    return DeviceError("busy", problem, "Clean it when that has ended.")


def _age_of(run: RunSummary) -> float:
    started = datetime.strptime(run.started_at, "%Y-%m-%dT%H:%M:%S%z")
    return (datetime.now(timezone.utc) - started).total_seconds()


def _size_of(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())
