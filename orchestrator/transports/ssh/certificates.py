"""User certificates, each of which logs in together with the key that it was issued for."""

from __future__ import annotations

from pathlib import Path

import paramiko
from paramiko.pkey import PublicBlob

SUFFIX = "-cert.pub"
_TYPE_SUFFIX = "-cert-v01@openssh.com"


class CertifiedKey(paramiko.PKey):
    """Shows the server a certificate, and signs with its key, which may be in a file or in the agent."""

    def __init__(self, certificate: bytes, signer: paramiko.PKey) -> None:
        self._certificate = certificate
        self._signer = signer
        self.public_blob = PublicBlob(self.get_name(), certificate)

    def asbytes(self) -> bytes:
        return self._certificate

    def get_name(self) -> str:
        return paramiko.Message(self._certificate).get_text()

    def sign_ssh_data(self, data: bytes, algorithm: str | None = None) -> paramiko.Message:
        return self._signer.sign_ssh_data(data, algorithm)


def read_certificate(path: Path) -> bytes:
    """Raises `OSError`, or `ValueError` if the file holds something else."""
    public = PublicBlob.from_file(str(path))
    if not public.key_type.endswith(_TYPE_SUFFIX):
        raise ValueError(public.key_type)
    return public.key_blob


def certifies(certificate: bytes, public_key: bytes) -> bool:
    """A certificate holds its type, a nonce, and then the fields that follow the type in its public key."""
    issued = paramiko.Message(certificate)
    issued.get_string()
    issued.get_string()
    key = paramiko.Message(public_key)
    key.get_string()
    return issued.get_remainder().startswith(key.get_remainder())


def from_agent(key: paramiko.AgentKey) -> paramiko.PKey:
    """paramiko would offer an agent's certificate as a bare key, under the certificate's type."""
    if not key.get_name().endswith(_TYPE_SUFFIX):
        return key
    # The agent is then asked to sign with the certificate, which may be all that it holds.
    key.inner_key = None  # type: ignore[attr-defined]
    return CertifiedKey(key.blob, key)
