"""How close two sets of outputs are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.lazy import Array, np

NEAR_ZERO = 1e-6  # A reference with nothing larger is rounding noise, which has no direction or scale.
_DEFAULT_K = 5


@dataclass(frozen=True)
class Tolerance:
    similarity: float  # This is the least cosine of values, and the least share of equal labels.
    scale: float  # The outputs' lengths may differ by this factor.
    zero_error: float  # Values may differ by this much where the reference is near zero.


TOLERANCES = {
    "float": Tolerance(0.999, 1.02, 1e-5),
    "fp16": Tolerance(0.99, 1.1, 1e-3),
    "int8": Tolerance(0.9, 1.5, 1e-3),
}


@dataclass(frozen=True)
class Agreement:
    """The worst of each figure over the outputs that it suits. With a `problem` there are no figures."""

    cosine: float | None = None
    max_error: float | None = None
    scale: float | None = None  # Cosine is blind to this ratio of an output's length to the reference's.
    equal_labels: float | None = None  # This is a share of 1.
    zero_error: float | None = None
    top_k: float | None = None  # This share of the k best classes is the same.
    without_classes: tuple[int, ...] = ()  # `top_k` leaves these outputs out.
    problem: str | None = None  # The count or a shape differs, or there is NaN or infinity.

    def difference(self, tolerance: Tolerance) -> str | None:
        """How the outputs differ by more than `tolerance`, if they do."""
        if self.problem:
            return self.problem
        if self.cosine is not None and self.cosine < tolerance.similarity:
            return f"their cosine similarity to the reference is {self.cosine:.4f}, below {tolerance.similarity:g}"
        if self.equal_labels is not None and self.equal_labels < tolerance.similarity:
            return f"only {self.equal_labels:.2%} of an output's labels or indices are the reference's"
        if self.scale is not None and not 1 / tolerance.scale <= self.scale <= tolerance.scale:
            return f"an output is {self.scale:.3g} times as large as the reference"
        if self.zero_error is not None and self.zero_error > tolerance.zero_error:
            return f"a value is off by {self.zero_error:.4g} where the reference is near zero"
        return None


def compare(expected: Array | Sequence[Array], actual: Array | Sequence[Array], k: int | None = None) -> Agreement:
    """Each side is one output or a list of them. With `k`, the last axis holds classes whatever the rank."""
    wanted, got = ([side] if isinstance(side, np.ndarray) else side for side in (expected, actual))
    if len(wanted) != len(got):
        return Agreement(problem=f"there are {len(got)} outputs, and the reference has {len(wanted)}")
    each = [_compare_one(*pair, k) for pair in zip(wanted, got, strict=True)]
    for index, one in enumerate(each):
        if one.problem:
            return Agreement(problem=f"output {index} {one.problem}")
    return Agreement(
        cosine=min((one.cosine for one in each if one.cosine is not None), default=None),
        max_error=max((one.max_error for one in each if one.max_error is not None), default=None),
        scale=max((one.scale for one in each if one.scale), key=lambda scale: max(scale, 1 / scale), default=None),
        equal_labels=min((one.equal_labels for one in each if one.equal_labels is not None), default=None),
        zero_error=max((one.zero_error for one in each if one.zero_error is not None), default=None),
        top_k=min((one.top_k for one in each if one.top_k is not None), default=None),
        without_classes=tuple(index for index, one in enumerate(each) if one.top_k is None),
    )


def _compare_one(expected: Array, actual: Array, k: int | None) -> Agreement:
    # Runtimes differ on axes of length 1, and text files have no shape at all.
    shapes = expected.squeeze().shape, actual.squeeze().shape
    if expected.size != actual.size or (shapes[0] != shapes[1] and min(expected.ndim, actual.ndim) > 1):
        return Agreement(problem=f"has shape {list(actual.shape)}, and the reference {list(expected.shape)}")
    if {expected.dtype.kind, actual.dtype.kind} & set("SU"):
        same = np.array_equal(expected.ravel(), actual.ravel())
        return (
            Agreement(max_error=0, equal_labels=1)
            if same
            else Agreement(problem="holds other strings than the reference")
        )
    wanted, got = _reals(expected), _reals(actual)
    if np.isnan(got).any() or np.isnan(wanted).any():
        return Agreement(problem="holds NaN" if np.isnan(got).any() else "holds NaN in the reference")
    finite = np.isfinite(wanted) & np.isfinite(got)
    if not np.array_equal(wanted[~finite], got[~finite]):  # A mask may rightly be infinite in both.
        return Agreement(problem="holds infinity" if np.isinf(got).any() else "holds infinity in the reference")
    error = float(np.abs(wanted[finite] - got[finite]).max(initial=0))
    if _are_labels(expected, actual):
        return Agreement(max_error=error, equal_labels=float((wanted == got).mean()))
    if np.abs(wanted[finite]).max(initial=0) <= NEAR_ZERO:
        return Agreement(max_error=error, zero_error=error)
    cosine, scale = _cosine_and_scale(wanted[finite], got[finite])
    return Agreement(cosine, error, scale, top_k=_top_k(wanted, got, max(shapes, key=len), k))


def _are_labels(*sides: Array) -> bool:
    """8-bit integers are quantized values instead. Text files and some NPUs give labels as whole floats."""
    integers = [side for side in sides if side.dtype.kind in "biu"]
    quantized = any(side.dtype.name in ("int8", "uint8") for side in integers)
    if not integers or quantized or not sides[0].size:
        return False
    return all(np.array_equal(values, values.round()) for values in map(_reals, sides))


def _reals(array: Array) -> Array:
    flat = array.ravel()
    return flat.astype("complex128").view("float64") if array.dtype.kind == "c" else flat.astype("float64")


def _cosine_and_scale(expected: Array, actual: Array) -> tuple[float, float | None]:
    peaks = [np.abs(side).max() for side in (expected, actual)]
    if not peaks[1]:  # Zeros have no direction.
        return 0, None
    first, second = expected / peaks[0], actual / peaks[1]  # They are scaled down so that no square overflows.
    squares = first @ first, second @ second
    cosine = np.clip(first @ second / np.sqrt(squares[0] * squares[1]), -1, 1)
    return float(cosine), float(peaks[1] / peaks[0] * np.sqrt(squares[1] / squares[0]))


def _top_k(expected: Array, actual: Array, shape: tuple[int, ...], k: int | None) -> float | None:
    """A class that ties with the reference's kth best counts as one of its k best."""
    if k is None and len(shape) > 2:  # With more axes it is more likely a feature map than scores.
        return None
    k = k or _DEFAULT_K
    if not shape or shape[-1] <= k or expected.size != math.prod(shape):  # A complex number became two values.
        return None
    expected, actual = expected.reshape(-1, shape[-1]), actual.reshape(-1, shape[-1])
    chosen = np.argsort(-actual, axis=1, kind="stable")[:, :k]
    kth_best = np.sort(expected, axis=1)[:, -k, None]
    return float((np.take_along_axis(expected, chosen, axis=1) >= kth_best).mean())
