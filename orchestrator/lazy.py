"""Slow imports that are put off until first use. A sweep of commands never needs numpy, the slowest."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "np", "putting_off"]


class _OnFirstUse:
    """Unlike importlib's LazyLoader before Python 3.12, this is safe to use from several threads."""

    __spec__ = None  # The import statement looks at this.

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        self.step_aside()
        return getattr(import_module(self._module), name)

    def step_aside(self) -> None:
        if id(sys.modules.get(self._module)) == id(self):
            sys.modules.pop(self._module, None)


@contextmanager
def putting_off(module: str) -> Iterator[None]:
    """A library that imports `module` in this block gets it only on first use."""
    stand_in: Any = _OnFirstUse(module)
    sys.modules.setdefault(module, stand_in)
    try:
        yield
    finally:
        stand_in.step_aside()


if TYPE_CHECKING:
    import numpy as np

    Array = np.typing.NDArray[Any]
else:
    np = _OnFirstUse("numpy")
    Array = Any
