"""Finds the user's keys and certificates, in files and in the agent."""

from __future__ import annotations

import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import paramiko
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from paramiko.pkey import PublicBlob

from orchestrator.errors import DeviceError
from orchestrator.transports.operation import reason
from orchestrator.transports.ssh.certificates import SUFFIX, CertifiedKey, certifies, from_agent, read_certificate
from orchestrator.transports.ssh.config import Hop
from orchestrator.transports.ssh.config_file import ssh_folder

_DEFAULT_FILES = ("id_ed25519", "id_ecdsa", "id_rsa")
_CHECK_PATH = "Correct its path or its permissions."


class Keyring:
    """The keys for one hop: those `named` for it, then the `others` that ssh would try as well."""

    def __init__(self, hop: Hop) -> None:
        self.problems: list[DeviceError] = []  # They matter only if no other way in works.
        self._agent: paramiko.Agent | None = None
        with suppress(paramiko.SSHException, OSError):  # A broken agent counts as none.
            self._agent = paramiko.Agent()
        self._agent_keys = [from_agent(key) for key in self._agent.get_keys()] if self._agent else []
        named = [key for path in hop.identity_files for key in self._load(path)]
        default_files = [] if hop.identity_files else [ssh_folder() / name for name in _DEFAULT_FILES]
        defaults = [key for path in default_files if path.exists() for key in self._load(path)]
        certified = [key for path in hop.certificate_files for key in self._certify(path, named + defaults)]
        self.named = _distinct(certified + named)
        others = defaults if hop.identities_only else self._agent_keys + defaults
        # A key's file outranks the agent's copy, which may ask for confirmation or be unable to sign.
        from_files = {key.asbytes(): key for key in _distinct(defaults)}
        others = [from_files.get(key.asbytes(), key) for key in others]
        self.others = _distinct(self.named + others)[len(self.named) :]

    def close(self) -> None:
        if self._agent:
            self._agent.close()

    def _load(self, path: Path) -> list[paramiko.PKey]:
        """A key's certificate comes before the key itself, which still serves if the certificate is refused."""
        key_path = Path(str(path).removesuffix(SUFFIX))
        keys = self._load_key(key_path)
        certificate = Path(f"{key_path}{SUFFIX}")
        return self._certify(certificate, keys) + keys if path == certificate or certificate.exists() else keys

    def _load_key(self, path: Path) -> list[paramiko.PKey]:
        try:
            key = _read_private_key(path)
        except OSError as error:
            cause = f"cannot be read: {reason(error)}"
            fix = _CHECK_PATH
        except Exception as error:  # noqa: BLE001 - the type depends on the key's format and the library's version
            if isinstance(error, TypeError) or "password" in str(error).lower():
                cause = "is encrypted"
                fix = f"Unlock it in the ssh agent: ssh-add {path}"
            else:
                cause = "is not a private key"
                fix = "Name an Ed25519, ECDSA or RSA key in OpenSSH or PEM format."
        else:
            return [key, *self._in_agent(key.asbytes())]
        with suppress(OSError, ValueError):
            public = PublicBlob.from_file(str(path) if path.suffix == ".pub" else f"{path}.pub")
            if unlocked := self._in_agent(public.key_blob):
                return unlocked
        self._note(f"the key {path} {cause}", fix)
        return []

    def _in_agent(self, public_key: bytes) -> list[paramiko.PKey]:
        """The agent's copy of a key, and its certificates for that key."""
        return [
            key
            for key in self._agent_keys
            if key.asbytes() == public_key or (isinstance(key, CertifiedKey) and certifies(key.asbytes(), public_key))
        ]

    def _certify(self, path: Path, keys: list[paramiko.PKey]) -> list[paramiko.PKey]:
        try:
            certificate = read_certificate(path)
        except OSError as error:
            self._note(f"the certificate {path} cannot be read: {reason(error)}", _CHECK_PATH)
            return []
        except ValueError:
            self._note(f"{path} is not a certificate", f"Use the file ending in {SUFFIX} that `ssh-keygen -s` wrote.")
            return []
        for key in keys + self._agent_keys:
            if key.asbytes() == certificate or certifies(certificate, key.asbytes()):
                return [CertifiedKey(certificate, key)]
        self._note(f"the certificate {path} is for none of the keys", "Name its key in 'identity_file', or ssh-add it.")
        return []

    def _note(self, cause: str, fix: str) -> None:
        self.problems.append(DeviceError("unauthorized", cause, fix))


def _read_private_key(path: Path) -> paramiko.PKey:
    """paramiko's `from_path` would tie the key to the certificate beside it, and fail if that one is broken."""
    data = path.read_bytes()
    is_openssh = b"OPENSSH PRIVATE KEY" in data
    private = (serialization.load_ssh_private_key if is_openssh else serialization.load_pem_private_key)(data, None)
    if isinstance(private, rsa.RSAPrivateKey):
        return paramiko.RSAKey(key=private)
    if isinstance(private, ec.EllipticCurvePrivateKey):
        return paramiko.ECDSAKey(vals=(private, private.public_key()))
    return paramiko.Ed25519Key.from_private_key(io.StringIO(data.decode()))


def _distinct(keys: Iterable[paramiko.PKey]) -> list[paramiko.PKey]:
    """The first copy of each, since a server allows only a few attempts."""
    first: dict[bytes, paramiko.PKey] = {}
    for key in keys:
        first.setdefault(key.asbytes(), key)
    return list(first.values())
