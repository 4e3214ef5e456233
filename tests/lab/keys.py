"""The ssh keys of one lab, made afresh for each test session."""

from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from tests.lab.host import put

GENERATORS = {
    "ed25519": ed25519.Ed25519PrivateKey.generate,
    "rsa": lambda: rsa.generate_private_key(public_exponent=65537, key_size=2048),
}


def key_pair(path, algorithm="ed25519"):
    """The private key at `path`, in OpenSSH's format, generated unless it is already there."""
    if not path.exists():
        key = GENERATORS[algorithm]()
        put(path, key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()), 0o600)
        put(path.with_suffix(".pub"), key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH) + b"\n")
    return path


def public_line(private_key):
    return private_key.with_suffix(".pub").read_text()
