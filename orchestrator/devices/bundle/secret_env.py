"""The values of `secret_env`. A bundle holds only their names, so nothing that is stored or exported can hold one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from shlex import quote

from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import PRIVATE, Inline
from orchestrator.errors import InputError, collecting, raise_all
from orchestrator.host.masking import Mask, can_be_masked

FILE = f"{PRIVATE}/secrets"
CREDENTIALS_IN_URL = re.compile(r"://[^/\s]*:[^/\s]*@")


class Secrets:
    """Not a dataclass, whose `repr` would show the values."""

    def __init__(self, values: Mapping[str, str] | None = None) -> None:
        self._values = dict(values or {})
        self.mask = Mask(self._values.values())

    @classmethod
    def read(cls, names: Iterable[str], environment: Mapping[str, str] = os.environ) -> Secrets:
        """Raises `InputError` for each that is unfit."""
        errors: list[InputError] = []
        values = {}
        for name in dict.fromkeys(names):
            with collecting(errors):
                values[name] = _value_of(name, environment)
        raise_all(errors)
        return cls(values)

    def only(self, names: Iterable[str]) -> Secrets:
        return Secrets({name: self._values[name] for name in names})

    def file_for(self, names: Iterable[str]) -> Inline:
        """`export` is built into every shell, so the values are on no command line."""
        lines = [f"export {name}={quote(self._values[name])}\n" for name in names]
        return Inline(os.fsencode("".join(lines)), mode=0o600)


NO_SECRETS = Secrets()


def loading(bundle: Bundle) -> str:
    """Shell text that sets a job's secrets. It closes the folder to others, since the job may write one there."""
    return f"chmod 700 . && . ./{FILE} || exit\n" if bundle.secret_env else ""


def _value_of(name: str, environment: Mapping[str, str]) -> str:
    if not (value := environment.get(name)):
        problem = f"{name}, which 'secret_env' names, is {'not set' if value is None else 'empty'}"
        raise InputError(problem, "Export it before you start orch.")
    if not can_be_masked(os.fsencode(value)):
        problem = f"{name}, which 'secret_env' names, is too short to be told from ordinary output"
        raise InputError(problem, "Give it 4 characters or more, and 8 if none is a letter. Or move it to 'env'.")
    return value
