"""Values and errors as bytes, so that Dask carries them without looking inside."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from orchestrator.errors import OrchError
from orchestrator.host.cache import key_of
from orchestrator.host.hashes import sha256_of

_PACKAGES = [Path(str(resources.files(name))) for name in ("orchestrator", "device_agents")]


class Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """pickle would call an error's class with the message alone, and orch's errors take more."""
        if isinstance(value, OrchError):
            return type(value).__new__, (type(value), *value.args), vars(value)
        return NotImplemented


def attempt(function: Callable[[], object]) -> bytes:
    """What the function returns or raises, for `outcome` on another machine."""
    try:
        ending: tuple[object, Exception | None] = function(), None
    except Exception as error:  # noqa: BLE001 (raised again by `outcome`)
        ending = None, error
    buffer = io.BytesIO()
    Pickler(buffer).dump(ending)
    return buffer.getvalue()


def outcome(attempted: bytes) -> Any:
    value, error = pickle.loads(attempted)
    if error:
        raise error
    return value


@cache
def edition() -> str:
    """A hash of all of orch's own files, since a version number does not change with each commit.

    Pickled objects mean the same only to the same code, and a lab PC pushes its own copy of the device's scripts.
    """
    files = (file for package in _PACKAGES for file in package.rglob("*") if file.suffix in (".py", ".sh"))
    return key_of(sorted(map(sha256_of, files)))
