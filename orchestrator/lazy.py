"""Slow imports that are put off until first use. A sweep of commands never needs numpy, the slowest."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "np", "put_off"]


class _OnFirstUse:
    """Unlike importlib's LazyLoader before Python 3.12, this is safe to use from several threads."""

    __spec__ = None  # which the import statement looks at

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


@contextmanager
def put_off(module: str) -> Iterator[None]:
    """A library that imports `module` inside this block gets it only on first use."""
    lazy: Any = _OnFirstUse(module)
    sys.modules.setdefault(module, lazy)
    try:
        yield
    finally:
        if sys.modules[module] is lazy:
            del sys.modules[module]


if TYPE_CHECKING:
    import numpy as np

    Array = np.typing.NDArray[Any]
else:
    np, Array = _OnFirstUse("numpy"), Any
