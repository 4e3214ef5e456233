"""Finds the user's keys, in files and in the agent."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import paramiko
from paramiko.pkey import PublicBlob

from orchestrator.errors import DeviceError
from orchestrator.transports.operation import reason
from orchestrator.transports.ssh.config import Hop, ssh_folder

_DEFAULT_FILES = ("id_ed25519", "id_ecdsa", "id_rsa")


class Keyring:
    """The keys for one hop: those `named` for it, then the `others` that ssh would try as well."""

    def __init__(self, hop: Hop) -> None:
        self.problems: list[DeviceError] = []  # They matter only if no other way in works.
        self._agent: paramiko.Agent | None = None
        with suppress(paramiko.SSHException, OSError):  # A broken agent counts as none.
            self._agent = paramiko.Agent()
        self._agent_keys: list[paramiko.PKey] = list(self._agent.get_keys()) if self._agent else []
        self.named = [key for path in hop.identity_files for key in self._load(path)]
        defaults = [] if hop.identity_files else [ssh_folder() / name for name in _DEFAULT_FILES]
        others = [] if hop.identities_only else self._agent_keys.copy()
        others += [key for path in defaults if path.exists() for key in self._load(path)]
        tried = {key.asbytes() for key in self.named}  # A server allows only a few attempts.
        self.others = list({key.asbytes(): key for key in others if key.asbytes() not in tried}.values())

    def close(self) -> None:
        if self._agent:
            self._agent.close()

    def _load(self, path: Path) -> list[paramiko.PKey]:
        try:
            return [paramiko.PKey.from_path(path)]
        except OSError as error:
            cause = f"cannot be read: {reason(error)}"
            fix = "Correct its path or its permissions."
        except Exception as error:  # noqa: BLE001 - the type depends on the key's format and the library's version
            if isinstance(error, TypeError) or "password" in str(error).lower():
                cause = "is encrypted"
                fix = f"Unlock it in the ssh agent: ssh-add {path}"
            else:
                cause = "is not a private key"
                fix = "Name an Ed25519, ECDSA or RSA key in OpenSSH or PEM format."
        if unlocked := self._in_agent(path):
            return unlocked
        self.problems.append(DeviceError("unauthorized", f"the key {path} {cause}", fix))
        return []

    def _in_agent(self, path: Path) -> list[paramiko.PKey]:
        try:
            public = PublicBlob.from_file(str(path) if path.suffix == ".pub" else f"{path}.pub")
        except (OSError, ValueError):
            return []
        return [key for key in self._agent_keys if key.asbytes() == public.key_blob]
