"""Finding the devices that a user means: by URL, in an inventory, or among those attached."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from orchestrator import transports
from orchestrator.errors import InputError
from orchestrator.spec.document import Map, Place, Source
from orchestrator.spec.inventory import Device, Inventory, Kit, load_inventory, make_device
from orchestrator.transports.address import parse_address

DEFAULT_INVENTORY = Path("lab.yaml")
THIS_MACHINE = "this-machine"
ARGUMENTS = Place("arguments")


def discover() -> list[Device]:
    """This machine, and every phone that a running adb server knows of."""
    return [device_at(url) for url in ["local://", *(f"adb://{serial}" for serial, _ in transports.attached_phones())]]


def default_url(notify: Callable[[str, str], None]) -> str:
    """The only attached phone, else this machine."""
    phones = [serial for serial, _ in transports.attached_phones()]
    url = f"adb://{phones[0]}" if len(phones) == 1 else "local://"
    why = "the only attached phone" if len(phones) == 1 else f"{len(phones) or 'no'} phones are attached"
    notify(url, f"using this device ({why}); choose another with --device")
    return url


def find_devices(selector: str | None, inventory: Path | None) -> list[Device]:
    """By URL, or from the inventory. Where there is none, from what is attached."""
    if selector and is_url(selector):
        return [device_at(selector)]
    lab = load_inventory(inventory or DEFAULT_INVENTORY) if inventory or has_default_inventory() else None
    return (lab or Inventory(discover())).select([selector] if selector else [])


def find_device(selector: str, inventory: Path | None) -> Device:
    first, *others = find_devices(selector, inventory)
    if others:
        raise InputError(f"'{selector}' selects {1 + len(others)} devices", f"Name one, such as {first.name}.")
    return first


def device_at(url: str, settings: Mapping[str, Any] | None = None) -> Device:
    """`settings` holds device keys, except that its `kit` is a folder."""
    entry = Map(ARGUMENTS, {**(settings or {}), "url": url})
    kits = {}
    if "kit" in entry:
        kits[str(entry["kit"])] = Kit.parse(Map(ARGUMENTS, {"root": entry["kit"]}), Path())
    device = make_device("", entry, Path(), kits)
    return Device(device.spec.url.host or THIS_MACHINE, device.spec, device.kit)


def named_in(inventory: Source | None, url: str) -> str:
    """The inventory's name for the device at `url`, which then has its kit and settings. Else the URL itself."""
    wanted = parse_address(url)
    for device in load_inventory(inventory).devices if inventory is not None else []:
        has = device.spec.url
        is_there = (has.scheme, has.host, has.port or 22) == (wanted.scheme, wanted.host, wanted.port or 22)
        if is_there and wanted.user in (None, has.user):
            return device.name
    return url


def has_default_inventory() -> bool:
    return any((folder / DEFAULT_INVENTORY).exists() for folder in (Path(), Path("inventory")))


def is_url(text: str) -> bool:
    return "://" in text or "@" in text
