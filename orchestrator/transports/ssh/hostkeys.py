"""Trust on first use, in OpenSSH's known_hosts format.

paramiko's own reader fails on lines that it does not understand, and its writer drops them.
"""

from __future__ import annotations

import base64
import fcntl
import hmac
import os
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from shlex import quote
from typing import NamedTuple

import paramiko

from orchestrator.errors import DeviceError
from orchestrator.transports.operation import reason, unreachable
from orchestrator.transports.ssh.config import Hop


class _Entry(NamedTuple):
    path: Path
    revoked: bool
    key_type: str
    key: bytes


def known_types(hop: Hop) -> set[str]:
    """The key types on record. A server has several keys, so ask it for one that can be compared."""
    return {entry.key_type for entry in _entries(hop) if not entry.revoked}


def verify(hop: Hop, key: paramiko.PKey, notify: Callable[[str], None]) -> None:
    """Accept the recorded key, record a first one, and refuse any other."""
    if hop.accept_any_host_key:
        _refuse_if_revoked(hop, key, list(_entries(hop)))
        return
    if _is_known(hop, key):
        return
    path = hop.known_hosts[0]
    if path == Path(os.devnull):
        if hop.strict_host_keys:
            problem = f"the host key of {hop} is unknown, StrictHostKeyChecking is on, and {path} can record none"
            raise DeviceError("unauthorized", problem, "Set 'known_hosts' to a real file.")
        notify(f"accepted the host key of {hop.known_as} unchecked, since {path} keeps none: {key.fingerprint}")
        return
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with path.open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            if _is_known(hop, key):  # Another connection was quicker.
                return
            file.seek(0)
            separator = "" if file.read()[-1:] in (b"", b"\n") else "\n"
            file.write(f"{separator}{hop.known_as} {key.get_name()} {key.get_base64()}\n".encode())
    except OSError as error:
        raise _unusable(path, error) from error
    notify(f"recorded the new host key of {hop.known_as} in {path}: {key.get_name()} {key.fingerprint}")


def _is_known(hop: Hop, key: paramiko.PKey) -> bool:
    entries = list(_entries(hop))
    _refuse_if_revoked(hop, key, entries)
    matches = [entry for entry in entries if entry.key == key.asbytes()]
    if not matches and (others := [entry for entry in entries if not entry.revoked]):
        path = others[0].path
        raise DeviceError(
            "host-key-changed",
            f"the host key of {hop} is now {key.fingerprint}, which is not the one in {path}",
            "For a board that makes a new key at each boot, set `accept_any_host_key: true`, which does not apply to "
            "jump hosts. "
            f"If the device was reflashed or replaced, run: ssh-keygen -R {quote(hop.known_as)} -f {quote(str(path))}",
        )
    return bool(matches)


def _refuse_if_revoked(hop: Hop, key: paramiko.PKey, entries: list[_Entry]) -> None:
    if revoked := [entry for entry in entries if entry.revoked and entry.key == key.asbytes()]:
        message = f"the host key of {hop} ({key.fingerprint}) is marked as revoked in {revoked[0].path}"
        raise DeviceError("host-key-changed", message, "Give the device a new host key.")


def _entries(hop: Hop) -> Iterator[_Entry]:
    for path in hop.known_hosts:
        try:
            lines = path.read_text(errors="replace").splitlines()
        except FileNotFoundError:
            continue
        except OSError as error:
            raise _unusable(path, error) from error
        for line in lines:
            if line.lstrip().startswith(("#", "@cert-authority")):
                continue
            fields = line.split()
            revoked = fields[:1] == ["@revoked"]
            try:
                names, key_type, key = (fields[1:] if revoked else fields)[:3]
                if _names_match(names, hop.known_as) and key_type.encode() in (blob := base64.b64decode(key)):
                    yield _Entry(path, revoked, key_type, blob)
            except ValueError:
                continue  # ssh skips a malformed line too.


def _names_match(names: str, host: str) -> bool:
    if names.startswith("|1|"):
        salt, digest = map(base64.b64decode, names[3:].split("|"))
        return hmac.digest(salt, host.encode(), "sha1") == digest
    patterns = names.lower().replace("[", "[[]").split(",")  # Only * and ? are wildcards here.
    hits = [pattern for pattern in patterns if fnmatchcase(host, pattern.removeprefix("!"))]
    return bool(hits) and not any(hit.startswith("!") for hit in hits)


def _unusable(path: Path, error: OSError) -> DeviceError:
    return unreachable(f"cannot keep host keys in {path}: {reason(error)}", "Set 'known_hosts' to a writable file.")
