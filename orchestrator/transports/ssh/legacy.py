"""The SHA-1 algorithms that paramiko dropped and old boards need, as subclasses so that nothing else gets them."""

from __future__ import annotations

from collections.abc import Iterator
from hashlib import sha1
from typing import Any, ClassVar

import paramiko
from cryptography.hazmat.primitives import hashes
from paramiko.kex_gex import KexGexSHA256
from paramiko.kex_group14 import KexGroup14SHA256

from orchestrator.transports.ssh.session import SshSession

_MODERN: Any = paramiko.Transport  # Its tables are private, so the type stubs omit them.


class _Sha1RsaKey(paramiko.RSAKey):
    HASHES = paramiko.RSAKey.HASHES | {"ssh-rsa": hashes.SHA1}  # type: ignore[misc]


class _Group14Sha1(KexGroup14SHA256):
    name = "diffie-hellman-group14-sha1"
    hash_algo = sha1


class _GroupExchangeSha1(KexGexSHA256):
    name = "diffie-hellman-group-exchange-sha1"
    hash_algo = sha1
    min_bits = 1024


class _Group1Sha1(_Group14Sha1):
    name = "diffie-hellman-group1-sha1"
    P = int(  # This is Oakley group 2, from RFC 2409.
        "FFFFFFFFFFFFFFFFC90FDAA22168C234C4C6628B80DC1CD129024E088A67CC74020BBEA63B139B22514A08798E3404DD"
        "EF9519B3CD3A431B302B0A6DF25F14374FE1356D6D51C245E485B576625E7EC6F44C42E9A637ED6B0BFF5CB6F406B7ED"
        "EE386BFB5A899FA5AE9F24117C4B1FE649286651ECE65381FFFFFFFFFFFFFFFF",
        16,
    )


_SHA1_KEX = {kex.name: kex for kex in (_Group14Sha1, _GroupExchangeSha1, _Group1Sha1)}


class LegacySession(SshSession):
    """Falls back on SHA-1 for key exchange, host keys and user keys where the server has nothing better."""

    _kex_info: ClassVar = {**_MODERN._kex_info, **_SHA1_KEX}
    _key_info: ClassVar = {**_MODERN._key_info, "ssh-rsa": _Sha1RsaKey}
    _preferred_kex = (*_MODERN._preferred_kex, *_SHA1_KEX)
    _preferred_keys = (*_MODERN._preferred_keys, "ssh-rsa")

    def signers(self, key: paramiko.PKey) -> Iterator[paramiko.PKey]:
        self._preferred_pubkeys = _MODERN._preferred_pubkeys
        yield from super().signers(key)
        if key.get_name() == "ssh-rsa":  # A server may announce SHA-2 and still take only SHA-1.
            self._preferred_pubkeys = ("ssh-rsa", *_MODERN._preferred_pubkeys)
            yield _Sha1RsaKey(key=key.key) if isinstance(key, paramiko.RSAKey) else key
