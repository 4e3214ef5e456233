"""The inventory: which devices exist, how to reach them, and the kits that they need."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator

from orchestrator.errors import DeviceError, InputError, collecting, raise_all, suggest
from orchestrator.spec.document import Map, Source, from_mapping, load_yaml
from orchestrator.spec.fields import (
    Count,
    Env,
    ExistingPath,
    Globs,
    HostPath,
    Many,
    Positive,
    Problem,
    Seconds,
    Size,
    Text,
    Wait,
    as_text,
    expand_variables,
)
from orchestrator.spec.section import Section
from orchestrator.transports.address import Address, Login, parse_address
from orchestrator.transports.pushes import PushSlot


def _address(value: Any) -> Address:
    try:
        return parse_address(expand_variables(str(as_text(value))))
    except InputError as error:
        raise Problem(error.message, error.fix) from error


def _ssh_only(address: Address) -> Address:
    if address.scheme != "ssh":
        raise Problem("must be an ssh URL", "Write ssh://USER@HOST.")
    return address


def _usable_as_workdir(path: str) -> str:
    if not path or any(character in path for character in ":;\n"):
        raise Problem("cannot be empty or hold ':' or ';', which split LD_LIBRARY_PATH", "Choose another folder.")
    return path


def _folders_only(paths: list[Path]) -> list[Path]:
    for path in paths:
        if not os.path.isdir(path):
            raise Problem(f"{path} is not a folder", "Unpack an archive first. List single files under 'files'.")
    return paths


Url = Annotated[Address, PlainValidator(_address, json_schema_input_type=str)]
DevicePath = Annotated[Text, AfterValidator(expand_variables)]


class Kit(Section):
    root: Annotated[Globs, AfterValidator(_folders_only)] = Field(
        [], description="Folders: Paddle Lite trees to pick each device's files from, or others to take whole."
    )
    files: Globs = Field([], description="Files, folders or globs. They land at the top of the job's folder.")
    env: Env = Field({}, description="Variables for every job that uses the kit.")

    # A kit equals only itself. What is remembered about its folders then lasts until the inventory is read again.
    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)


class DeviceSpec(Section):
    url: Url = Field(description="`local://`, `adb://SERIAL`, `adb://HOST:PORT` or `ssh://USER@HOST:PORT`.")
    tags: Many[Text] = Field([], description="Words that select this device in a playbook or with `--device`.")
    accelerator: Text | None = Field(None, description="The device's NPU: a name from the accelerator table.")
    kit: Text | None = Field(None, description="The name of a kit under `kits:`.")
    env: Env = Field({}, description="Variables for every job on this device.")
    workdir: Annotated[DevicePath, AfterValidator(_usable_as_workdir)] | None = Field(
        None, description="orch's folder on the device. Default: `/data/local/tmp/orch` on Android, else `~/.orch`."
    )
    python: DevicePath | None = Field(
        None, description="The device's Python, 3.7 or later. Default: `python3`; for `local://`, orch's own."
    )
    portable_python: ExistingPath | None = Field(
        None, description="A folder on the host, holding `bin/python3`, to push to a device that has no Python."
    )
    provision: Literal["auto", "always", "never"] = Field(
        "auto",
        description="Whether to [bring a runtime](provisioning.md): `auto` if the device lacks it, `always`, `never`.",
    )
    via: Annotated[Url, AfterValidator(_ssh_only)] | None = Field(
        None, description="An ssh host in between: a board's jump host, or the PC whose adb server has the phone."
    )
    worker: Text | None = Field(None, description="The name of the [Dask worker](lab-hosts.md) on the device's PC.")
    max_pushes: Positive = Field(4, description="The most pushes at once through the device's `via` or `worker` PC.")
    identity_file: ExistingPath | None = Field(None, description="An ssh private key.")
    password_env: Text | None = Field(None, description="The name of a variable that holds the ssh password.")
    known_hosts: HostPath | None = Field(None, description="Where ssh host keys are checked and recorded.")
    ssh_config: ExistingPath | None = Field(None, description="An OpenSSH config file. Default: `~/.ssh/config`.")
    accept_any_host_key: bool = Field(
        False, description="Do not check the host key, for a board that [makes a new one](#ssh) at each boot."
    )
    legacy_ssh: bool = Field(False, description="Allow `ssh-rsa` and SHA-1 key exchange, for an old board.")
    retries: Count = Field(2, description="How often to start a job again after the link or the device failed.")
    reconnect: Wait = Field(120, description="How long to keep trying a device that was lost, as in a reboot.")
    stall: Annotated[Seconds, Field(ge=10)] = Field(60, description="How long a silent device takes to count as lost.")
    recover: Text | None = Field(
        None, description="A shell command on the host that [revives](farm.md#faults) the device."
    )
    setup: Many[Text] = Field([], description="Shell commands to [run on the device](devices.md) before its jobs.")
    teardown: Many[Text] = Field([], description="Shell commands to run after its jobs, even after an interrupt.")
    sudo_password_env: Text | None = Field(None, description="The name of a variable that holds sudo's password.")
    ignore_zones: Many[Text] = Field([], description="Globs of [thermal zones](verdicts.md#heat) to leave out.")
    cache_limit: Size = Field(4_000_000_000, description="The size of the device's cache, such as `500MB`.")

    _labs_password_variables: frozenset[str] = frozenset()

    @property
    def password_variables(self) -> frozenset[str]:
        """The variables that hold sudo's password for any device, or any job's secret. No job may inherit one."""
        return self._labs_password_variables | ({self.sudo_password_env} if self.sudo_password_env else set())

    def withhold(self, names: Iterable[str]) -> None:
        """Adds to the variables that no job may inherit."""
        self._labs_password_variables |= frozenset(names)

    @property
    def login(self) -> Login:
        return Login(
            self.identity_file,
            self.password_env,
            self.known_hosts,
            self.legacy_ssh,
            self.ssh_config,
            self.accept_any_host_key,
        )

    def require_within_reach(self) -> None:
        """From here, the URL of a worker's device would lead to another device or to none."""
        if self.worker:
            raise DeviceError("unreachable", f"only the worker '{self.worker}' reaches it", "Ask on that PC.")

    @property
    def push_slot(self) -> PushSlot:
        return PushSlot(f"{self.via.host}:{self.via.port or 22}" if self.via else self.worker, self.max_pushes)


class InventoryFile(Section):
    playbook: ExistingPath | None = Field(None, description="The playbook that `orch run` uses when given none.")
    defaults: dict[str, Any] = Field({}, description="Any device key, for the devices that leave it out.")
    toolchains: dict[str, ExistingPath] = Field({}, description="Pythons that already have a vendor's tools, by name.")
    kits: dict[str, Any] = Field({}, description="Kits by name: programs and libraries to push with each job.")
    devices: dict[str, Any] = Field(description="Devices by name.")


@dataclass(frozen=True)
class Device:
    name: str
    spec: DeviceSpec
    kit: Kit = field(default_factory=Kit)


@dataclass(frozen=True)
class Inventory:
    devices: list[Device]
    path: Path | None = None
    playbook: Path | None = None
    toolchains: dict[str, Path] = field(default_factory=dict)

    def select(self, selectors: Sequence[str]) -> list[Device]:
        """The devices that any name, tag or glob matches; all of them if there is no selector."""
        labels = {device.name: [device.name, *device.spec.tags] for device in self.devices}
        chosen: set[str] = set()
        for selector in selectors:
            matched = {name for name in labels if any(matches(label, selector) for label in labels[name])}
            if not matched:
                known = [label for group in labels.values() for label in group]
                raise InputError(f"no device has the name or tag '{selector}'", suggest(selector, known))
            chosen |= matched
        return [device for device in self.devices if device.name in chosen or not selectors]


def matches(label: str, selector: str) -> bool:
    return label == selector or fnmatchcase(label, selector)


def find_inventory(path: Path) -> Path:
    """A bare file name is also looked for in `inventory/`."""
    for candidate in [path, Path("inventory", path)] if len(path.parts) == 1 else [path]:
        if os.path.exists(candidate):
            return candidate
    nearby = [file.name for folder in (path.parent, Path("inventory")) for file in folder.glob("*.y*ml")]
    fix = suggest(path.name, nearby) if nearby else "Write one with `orch init`, or name one with --inventory FILE."
    raise InputError(f"the inventory {path} does not exist", fix)


def load_inventory(source: Source) -> Inventory:
    if isinstance(source, Mapping):
        return _make_inventory(from_mapping(source, "inventory"), Path(), None)
    path = find_inventory(Path(source))
    return _make_inventory(load_yaml(path), path.parent, path.absolute())


def _make_inventory(document: Map, folder: Path, path: Path | None) -> Inventory:
    errors: list[InputError] = []
    kits: dict[str, Kit] = {}
    devices: list[Device] = []
    with collecting(errors):
        top = InventoryFile.parse(document, folder)
    with collecting(errors):
        kit_entries, entries, defaults = (document.section(key) for key in ("kits", "devices", "defaults"))
        for name in kit_entries:
            kits[name] = Kit()  # A broken kit is reported once, not again for each device that names it.
            with collecting(errors):
                kits[name] = Kit.parse(_long_form(kit_entries, name, _kit_key(kit_entries[name], folder)), folder)
        for name in entries:
            with collecting(errors):
                entry = _long_form(entries, name, "url")
                merged = entry.over(defaults)
                merged["env"] = entry.section("env").over(defaults.section("env"))
                devices.append(make_device(name, merged, folder, kits))
    raise_all(errors)
    if not devices:
        raise InputError(f"{document.where('devices')}: there are no devices", "Add one: this-machine: local://")
    variables = frozenset(name for device in devices for name in device.spec.password_variables)
    for device in devices:
        device.spec.withhold(variables)
    return Inventory(devices, path, top.playbook, top.toolchains)


def make_device(name: str, entry: Map, folder: Path, kits: dict[str, Kit]) -> Device:
    # On a worker's PC these are that PC's files, so they are neither expanded nor looked for here.
    theirs = [
        key
        for key in ("identity_file", "known_hosts", "ssh_config")
        if entry.get("worker") and isinstance(entry.get(key), str)
    ]
    spec = DeviceSpec.parse(Map(entry.place, dict.fromkeys(theirs)).over(entry) if theirs else entry, folder)
    spec = spec.model_copy(update={key: Path(entry[key]) for key in theirs})
    if spec.kit is not None and spec.kit not in kits:
        raise InputError(f"{spec.where('kit')}: there is no kit '{spec.kit}'", suggest(spec.kit, kits))
    if spec.portable_python and not (spec.portable_python / "bin/python3").is_file():
        problem = f"{spec.portable_python} has no bin/python3"
        raise InputError(f"{spec.where('portable_python')}: {problem}", "Name the folder that holds bin/ and lib/.")
    if spec.url.scheme == "local" and not spec.worker:  # Here a path on the device is a path on the host.
        paths = {"workdir": spec.workdir, "python": spec.python if "/" in (spec.python or "") else None}
        update = {key: str((folder / os.path.expanduser(path)).absolute()) for key, path in paths.items() if path}
        spec = spec.model_copy(update=update)
    return Device(name, spec, kits[spec.kit] if spec.kit is not None else Kit())


def _kit_key(entry: Any, folder: Path) -> str:
    """What a kit without keys means: one folder is its `root`, and anything else is its `files`."""
    is_folder = (
        isinstance(entry, str) and entry and os.path.isdir(folder / os.path.expanduser(os.path.expandvars(entry)))
    )
    return "root" if is_folder else "files"


def _long_form(entries: Map, name: str, main_key: str) -> Map:
    """An entry may be just the value of its main key: `phone: adb://SERIAL`."""
    if isinstance(entries[name], str | list):
        return Map(entries.where(name), {main_key: entries[name]})
    return entries.section(name)
