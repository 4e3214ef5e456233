"""Plans for what a user asks: a playbook on an inventory, or one model on one device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator import transports
from orchestrator.errors import InputError, collecting, raise_all
from orchestrator.results.store import Store
from orchestrator.results.types import Run
from orchestrator.spec.document import Map, Place
from orchestrator.spec.inventory import Device, Inventory, Kit, load_inventory, make_device
from orchestrator.spec.playbook import BUILTIN, Playbook, load_playbook, make_playbook
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.plan import Plan, make_plan

DEFAULT_INVENTORY = Path("lab.yaml")
SMOKE_TEST = Path(__file__).with_name("smoke.yaml")
THIS_MACHINE = "this-machine"

_ARGUMENTS = Place("arguments")


def plan_run(inventory: Path, playbook: Path | None, devices: Sequence[str], jobs: Sequence[str]) -> Plan:
    errors: list[InputError] = []
    with collecting(errors):
        lab = load_inventory(inventory)
        playbook = playbook or lab.playbook or SMOKE_TEST
    if playbook:
        with collecting(errors):
            book = load_playbook(playbook)
    raise_all(errors)
    return make_plan(lab, book, devices, jobs)


def plan_resume(store: Store, reference: str, inventory: Path | None, playbook: Path | None) -> Plan:
    """The plan of an earlier run, with the selectors that it had."""
    run = store.load(reference)
    record = store.plan_of(run.run_id)
    plan = _plan_again(run, inventory, playbook, record["devices"], record["jobs"])
    plan = plan.narrowed(list(map(tuple, record["only"]))) if record["only"] else plan
    return replace(plan, resumes=run.run_id)


def plan_rerun(store: Store, reference: str, inventory: Path | None, playbook: Path | None) -> Plan:
    """A new run of the jobs that failed in an earlier one, with the files as they are now."""
    run = store.load(reference)
    record = store.plan_of(run.run_id)
    failed = [result.identity for result in run.results if result.status == "failed"]
    plan = _plan_again(run, inventory, playbook, record["devices"], record["jobs"]).narrowed(failed)
    if not plan.tasks:
        raise InputError(f"no job that failed in run {run.run_id} is in the plan", "See `orch show`.")
    return plan


def _plan_again(run: Run, inventory: Path | None, playbook: Path | None, devices: list[str], jobs: list[str]) -> Plan:
    if run.inventory is None or run.playbook is None:
        raise InputError(f"run {run.run_id} was made by `orch bench`, with no playbook", "Run that command again.")
    return plan_run(inventory or Path(run.inventory), playbook or Path(run.playbook), devices, jobs)


def plan_bench(
    job: Mapping[str, Any],
    device: str | None,
    inventory: Path | None,
    settings: Mapping[str, Any],
    observer: Observer,
    shared_options: Mapping[str, Any] | None = None,
) -> Plan:
    """`job` holds a playbook's job keys. `settings` holds device keys, for a device that is not in an inventory."""
    book = _playbook_of(job, shared_options or {})
    if device and not inventory and not _is_url(device) and not _has_default_inventory():
        device = str(find_device(device, None).spec.url)
    if not _is_url(device or "") and (inventory or device):
        if settings:
            raise InputError(f"'{next(iter(settings))}' applies only to a device URL", "Set it in the inventory.")
        lab = load_inventory(inventory or DEFAULT_INVENTORY)
        return make_plan(lab, book, [device] if device else [])
    if device is None:
        phones = [serial for serial, _ in transports.attached_phones()]
        device = f"adb://{phones[0]}" if len(phones) == 1 else "local://"
        why = "the only attached phone" if len(phones) == 1 else f"{len(phones) or 'no'} phones are attached"
        observer.notice(device, f"using this device ({why}); choose another with --device")
    return make_plan(Inventory([device_at(device, settings)]), book)


def discover() -> list[Device]:
    """This machine, and every phone that a running adb server knows of."""
    return [device_at(url) for url in ["local://", *(f"adb://{serial}" for serial, _ in transports.attached_phones())]]


def find_devices(selector: str | None, inventory: Path | None) -> list[Device]:
    """By URL, or from the inventory. Where there is none, from what is attached."""
    if selector and _is_url(selector):
        return [device_at(selector)]
    lab = load_inventory(inventory or DEFAULT_INVENTORY) if inventory or _has_default_inventory() else None
    return (lab or Inventory(discover())).select([selector] if selector else [])


def find_device(selector: str, inventory: Path | None) -> Device:
    first, *others = find_devices(selector, inventory)
    if others:
        raise InputError(f"'{selector}' selects {1 + len(others)} devices", f"Name one, such as {first.name}.")
    return first


def device_at(url: str, settings: Mapping[str, Any] | None = None) -> Device:
    """`settings` holds device keys, except that its `kit` is a folder."""
    entry, kits = Map(_ARGUMENTS, {**(settings or {}), "url": url}), {}
    if "kit" in entry:
        kits[str(entry["kit"])] = Kit.parse(Map(_ARGUMENTS, {"root": entry["kit"]}), Path())
    device = make_device("", entry, Path(), kits)
    return Device(device.spec.url.host or THIS_MACHINE, device.spec, device.kit)


def _has_default_inventory() -> bool:
    return any((folder / DEFAULT_INVENTORY).exists() for folder in (Path(), Path("inventory")))


def _is_url(text: str) -> bool:
    return "://" in text or "@" in text


def _playbook_of(job: Mapping[str, Any], shared_options: Mapping[str, Any]) -> Playbook:
    options = job.get("options", {})
    sources = (job.get("model"), *map(options.get, ("model_file", "uncombined_model_dir", "optimized_model_file")))
    model = str(next(filter(None, sources), "model"))
    name = model[len(BUILTIN) :] if model.lower().startswith(BUILTIN) else Path(model).absolute().stem
    name = name.removesuffix(".tar") or name
    return make_playbook(Map(_ARGUMENTS, {"defaults": {"options": shared_options}, "jobs": {name: dict(job)}}), Path())
