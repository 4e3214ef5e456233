"""Finding an iPhone with Xcode's tools, and bringing it to the state in which coremltools will use it."""

from __future__ import annotations

import os
import subprocess
from typing import Any

from coremltools.models.ml_program.experimental.remote_device import Device, DeviceState, DeviceType

from device_agents.engines import EngineError, failing_as

XCODE = "Xcode 16 or later"  # No earlier one opens the project of coremltools' app.
UNLOCK = "Unlock the iPhone, trust the Mac, and turn Developer Mode on."
_INSTALL = f"Install {XCODE} on the Mac, and choose it with `sudo xcode-select --switch /Applications/Xcode.app`."
_WAKE_S = 30


def find_iphone(name: str) -> Any:
    _put_devicectl_on_the_path()
    phone = _listed(name)
    if phone.state is not DeviceState.CONNECTED:
        said = _wake(phone)
        phone = _listed(name)
        if phone.state is not DeviceState.CONNECTED:
            problem = f"{phone.name} is paired with the Mac, but its tunnel is {phone.state.value} and did not open"
            fix = "Attach it by cable, unlock it, and see that Xcode's Devices and Simulators window shows it."
            raise EngineError("unreachable", f"{problem}: {said}" if said else problem, fix)
    if phone.developer_mode_state == "disabled":
        fix = "Turn it on under Settings, Privacy & Security."
        raise EngineError("unreachable", f"Developer Mode is off on {phone.name}", fix)
    return phone


def _put_devicectl_on_the_path() -> None:
    """coremltools looks for it on PATH, where Xcode does not put it."""
    with failing_as("missing-library", "cannot run xcrun", _INSTALL):
        found = subprocess.run(["xcrun", "--find", "devicectl"], capture_output=True, text=True, check=False)
    if found.returncode:
        raise EngineError("missing-library", f"the Mac has no devicectl: {found.stderr.strip()}", _INSTALL)
    os.environ["PATH"] += os.pathsep + os.path.dirname(found.stdout.strip())


def _listed(name: str) -> Any:
    with failing_as("missing-library", "cannot list the Mac's iPhones", _INSTALL):
        phones = [one for one in Device.get_devices() if one.type is DeviceType.IPHONE]
    # A phone that was replaced may still be listed under the same name.
    for phone in sorted(phones, key=lambda one: one.state is DeviceState.UNAVAILABLE):
        if name in (phone.name, phone.udid, phone.identifier):
            return phone
    fix = f"Choose from: {', '.join(phone.name for phone in phones)}." if phones else f"{UNLOCK} It needs iOS 17."
    raise EngineError("unreachable", f"no iPhone called '{name}' is connected to the Mac", fix)


def _wake(phone: Any) -> str:
    """The Mac closes an idle phone's tunnel, and opens it for any request. Returns the complaint, if there is one."""
    command = ["devicectl", "device", "info", "details", "--device", phone.identifier, "--timeout", str(_WAKE_S)]
    return " ".join(subprocess.run(command, capture_output=True, text=True, check=False).stderr.split())[:400]
