"""numpy, imported when it is first used. A sweep of commands never needs it, and it is the slowest import."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "np"]


class _OnFirstUse:
    """Unlike importlib's LazyLoader before Python 3.12, this is safe to use from several threads."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("numpy"), name)


if TYPE_CHECKING:
    import numpy as np

    Array = np.typing.NDArray[Any]
else:
    np, Array = _OnFirstUse(), Any
