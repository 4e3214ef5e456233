"""How close two sets of outputs are."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from orchestrator.lazy import Array, np
from orchestrator.models.data.tensors import BLOCK, blocks

NEAR_ZERO = 1e-6  # A reference with nothing larger is rounding noise, which has no direction or scale.
_DEFAULT_K = 5


@dataclass(frozen=True)
class Tolerance:
    similarity: float  # This is the least cosine of values, and the least share of equal labels.
    scale: float  # The outputs' lengths may differ by this factor.
    zero_error: float  # Values may differ by this much where the reference is near zero.
    rounding: float  # An error this small is the arithmetic's own, whatever it does to the cosine.
    displacement: float  # A detection's value may differ by this share of the largest of its kind.
    unpaired: float  # This share of the detections may lack a counterpart.


TOLERANCES = {
    "float": Tolerance(0.999, 1.02, 1e-5, rounding=1e-6, displacement=0.001, unpaired=0.01),
    "fp16": Tolerance(0.99, 1.1, 1e-3, rounding=5e-4, displacement=0.01, unpaired=0.05),
    "int8": Tolerance(0.9, 1.5, 1e-3, rounding=5e-4, displacement=0.1, unpaired=0.25),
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
    shared_nan: bool = False  # Both sides have NaN in the same places, which the figures leave out.
    paired: float | None = None  # Detections were compared as a set, and this share of them has a counterpart.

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


def compare(
    expected: Array | Sequence[Array],
    actual: Array | Sequence[Array],
    k: int | None = None,
    *,
    tolerance: Tolerance = TOLERANCES["float"],
    equal_nan: bool = False,
) -> Agreement:
    """Each side is one output or a list of them. With `k`, the last axis holds classes whatever the rank."""
    wanted, got = ([side] if isinstance(side, np.ndarray) else side for side in (expected, actual))
    if len(wanted) != len(got):
        return Agreement(problem=f"there are {len(got)} outputs, and the reference has {len(wanted)}")
    each = [_without_noise(_compare_one(*pair, k, equal_nan), tolerance) for pair in zip(wanted, got, strict=True)]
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
        shared_nan=any(one.shared_nan for one in each),
    )


def _without_noise(one: Agreement, tolerance: Tolerance) -> Agreement:
    """If mere rounding turns or scales an output, it is so near zero that only its error means anything."""
    if one.cosine is not None and (one.max_error or 0) <= tolerance.rounding and one.difference(tolerance):
        return replace(one, cosine=None, scale=None, top_k=None, zero_error=one.max_error)
    return one


def _compare_one(expected: Array, actual: Array, k: int | None, equal_nan: bool) -> Agreement:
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
    return _compare_values(expected, actual, max(shapes, key=len), k, equal_nan)


def _compare_values(
    expected: Array, actual: Array, shape: tuple[int, ...], k: int | None, equal_nan: bool
) -> Agreement:
    error = peak = actual_peak = 0.0
    equal = count = 0
    labels = _may_be_labels(expected, actual)
    shared_nan = False
    for wanted, got in _real_blocks(expected, actual):
        finite = np.isfinite(wanted) & np.isfinite(got)
        if not finite.all():
            if problem := _not_finite(wanted[~finite], got[~finite], equal_nan):
                return Agreement(problem=problem)
            shared_nan = shared_nan or bool(np.isnan(wanted).any())
        equal += int(np.count_nonzero((wanted == got) | ~finite))
        count += wanted.size
        wanted, got = wanted[finite], got[finite]
        error = max(error, float(np.abs(wanted - got).max(initial=0)))
        peak = max(peak, float(np.abs(wanted).max(initial=0)))
        actual_peak = max(actual_peak, float(np.abs(got).max(initial=0)))
        labels = labels and all(np.array_equal(side, side.round()) for side in (wanted, got))
    if labels:
        return Agreement(max_error=error, equal_labels=equal / count)
    if peak <= NEAR_ZERO:
        return Agreement(max_error=error, zero_error=error, shared_nan=shared_nan)
    cosine, scale = _cosine_and_scale(expected, actual, peak, actual_peak)
    top_k = None if shared_nan else _top_k(expected, actual, shape, k)
    return Agreement(cosine, error, scale, top_k=top_k, shared_nan=shared_nan)


def _not_finite(wanted: Array, got: Array, equal_nan: bool) -> str | None:
    """A mask may rightly be infinite in both."""
    wanted_nan, got_nan = np.isnan(wanted), np.isnan(got)
    if equal_nan:
        wanted_nan, got_nan = wanted_nan & ~got_nan, got_nan & ~wanted_nan
    if got_nan.any() or wanted_nan.any():
        return "holds NaN" if got_nan.any() else "holds NaN in the reference"
    if not np.array_equal(wanted, got, equal_nan=True):
        return "holds infinity" if np.isinf(got).any() else "holds infinity in the reference"
    return None


def _may_be_labels(*sides: Array) -> bool:
    """8-bit integers are quantized values instead. Text files and some NPUs give labels as whole floats."""
    quantized = any(side.dtype.name in ("int8", "uint8") for side in sides)
    return any(side.dtype.kind in "biu" for side in sides) and not quantized and sides[0].size > 0


def _real_blocks(expected: Array, actual: Array) -> Iterator[tuple[Array, Array]]:
    """A complex number becomes two values."""
    dtype = "complex128" if "c" in (expected.dtype.kind, actual.dtype.kind) else "float64"
    for wanted, got in zip(blocks(expected, dtype), blocks(actual, dtype), strict=True):
        yield wanted.view("float64"), got.view("float64")


def _cosine_and_scale(expected: Array, actual: Array, peak: float, actual_peak: float) -> tuple[float, float | None]:
    if not actual_peak:  # Zeros have no direction.
        return 0, None
    product = square = actual_square = 0.0
    for wanted, got in _real_blocks(expected, actual):
        finite = np.isfinite(wanted)
        # They are scaled down so that no square overflows.
        first, second = wanted[finite] / peak, got[finite] / actual_peak
        product += float((first * second).sum())
        square += float((first * first).sum())
        actual_square += float((second * second).sum())
    cosine = max(-1.0, min(1.0, product / math.sqrt(square * actual_square)))
    return cosine, actual_peak / peak * math.sqrt(actual_square / square)


def _top_k(expected: Array, actual: Array, shape: tuple[int, ...], k: int | None) -> float | None:
    if k is None and len(shape) > 2:  # With more axes it is more likely a feature map than scores.
        return None
    k = k or _DEFAULT_K
    if not shape or shape[-1] <= k or "c" in (expected.dtype.kind, actual.dtype.kind):
        return None
    expected, actual = expected.reshape(-1, shape[-1]), actual.reshape(-1, shape[-1])
    rows = max(BLOCK // shape[-1], 1)
    starts = range(0, len(expected), rows)
    return sum(_among_best(expected[at : at + rows], actual[at : at + rows], k) for at in starts) / (len(expected) * k)


def _among_best(expected: Array, actual: Array, k: int) -> int:
    """How many of each row's k best are the reference's. A class that ties with its kth best counts as one."""
    best = chosen = scores = np.empty((len(expected), 0))
    for start in range(0, expected.shape[1], BLOCK):
        wanted, got = (side[:, start : start + BLOCK].astype("float64") for side in (expected, actual))
        best = np.sort(np.hstack([best, wanted]), axis=1)[:, -k:]
        scores = np.hstack([scores, got])
        order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        scores = np.take_along_axis(scores, order, axis=1)
        chosen = np.take_along_axis(np.hstack([chosen, wanted]), order, axis=1)
    return int(np.count_nonzero(chosen >= best[:, :1]))
