"""Logs in with whichever of the user's keys and password the server takes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import paramiko

from orchestrator.errors import DeviceError
from orchestrator.transports.ssh.certificates import CertifiedKey
from orchestrator.transports.ssh.config import Hop
from orchestrator.transports.ssh.keys import Keyring
from orchestrator.transports.ssh.session import SshSession

_Attempt = tuple[str, Callable[[], list[str]]]  # It is a method's name, and a function that tries it.


def read_password(hop: Hop) -> str | None:
    if hop.password_env and hop.password_env not in os.environ:
        message = f"the variable {hop.password_env}, which should hold the password for {hop}, is not set"
        raise DeviceError("unauthorized", message, f"Export {hop.password_env} before running orch.")
    return os.environ[hop.password_env] if hop.password_env else None


def log_in(session: SshSession, hop: Hop, password: str | None) -> None:
    offered = ["none"]
    refusals = 0
    with closing(Keyring(hop)) as keyring:
        for method, attempt in _attempts(session, hop.user, keyring, password):
            if method not in offered:
                continue
            try:
                offered = attempt()  # If that was only one factor, the server says what else it wants.
            except paramiko.BadAuthenticationType as error:
                offered = list(error.allowed_types)
            except (paramiko.SSHException, OSError, EOFError):
                if not session.is_active():
                    if not refusals:
                        raise
                    fix = "Name the right key in 'identity_file': a server hangs up after a few wrong ones."
                    raise DeviceError("unauthorized", f"{hop} hung up after refusing the login", fix) from None
                refusals += 1
            if session.is_authenticated():
                return
        raise _refusal(hop, keyring, offered)


def _attempts(session: SshSession, user: str, keyring: Keyring, password: str | None) -> Iterator[_Attempt]:
    """What the user named comes first, so that a full agent cannot use up the server's patience."""

    def with_keys(keys: list[paramiko.PKey]) -> Iterator[_Attempt]:
        for key in keys:
            for signer in session.signers(key):
                yield "publickey", partial(session.auth_publickey, user, signer)

    def with_password(secret: str) -> Iterator[_Attempt]:
        yield "password", partial(session.auth_password, user, secret, fallback=False)
        yield "keyboard-interactive", partial(session.auth_interactive, user, lambda _, __, asks: [secret] * len(asks))

    # This lists the methods, and opens most boards that have no password.
    yield "none", partial(session.auth_none, user)
    yield from with_keys(keyring.named)
    if password is not None:
        yield from with_password(password)
    yield from with_keys(keyring.others)
    if password is None:
        yield next(with_password(""))


def _refusal(hop: Hop, keyring: Keyring, offered: list[str]) -> DeviceError:
    if hop.password_env and {"password", "keyboard-interactive"} & set(offered):
        message = f"{hop} refused the password in {hop.password_env}"
        return DeviceError("unauthorized", message, "Check the user name and the variable's value.")
    if keyring.problems:
        problem = keyring.problems[0]
        return DeviceError("unauthorized", f"cannot log in to {hop}: {problem.message}", problem.fix)
    fix = "Check the user name, and set 'identity_file' to a key that the device accepts, or 'password_env'."
    if any(isinstance(key, CertifiedKey) for key in keyring.named + keyring.others):
        fix += " A certificate was offered: check its dates and principals with `ssh-keygen -L`."
    if not hop.legacy and any(key.get_name() == "ssh-rsa" for key in keyring.named + keyring.others):
        fix += " An old board may take an RSA key only with `legacy_ssh: true`."
    return DeviceError("unauthorized", f"{hop} refused the login (it takes: {', '.join(offered)})", fix)
