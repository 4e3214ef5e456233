"""Slow imports that are put off until first use. A sweep of commands never needs numpy, the slowest."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "np"]


class _OnFirstUse:
    """Unlike importlib's LazyLoader before Python 3.12, this is safe to use from several threads."""

    __spec__ = None  # The import statement looks at this.

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


if TYPE_CHECKING:
    import numpy as np

    Array = np.typing.NDArray[Any]
else:
    np = _OnFirstUse("numpy")
    Array = Any
