"""How close two sets of outputs are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.lazy import Array, np


@dataclass(frozen=True)
class Agreement:
    """The worst of each figure over the outputs. With a `problem` there are no figures."""

    cosine: float | None = None
    max_error: float | None = None
    top_k: float | None = None  # the share of the k best classes that are the same; None if no output has classes
    problem: str | None = None  # another count or shape, NaN, or infinity


def compare(expected: Array | Sequence[Array], actual: Array | Sequence[Array], k: int = 5) -> Agreement:
    """Each side is one output or a list of them."""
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
        top_k=min((one.top_k for one in each if one.top_k is not None), default=None),
    )


def _compare_one(expected: Array, actual: Array, k: int) -> Agreement:
    # Runtimes differ on axes of length 1, and text files have no shape at all.
    shapes = expected.squeeze().shape, actual.squeeze().shape
    if expected.size != actual.size or (shapes[0] != shapes[1] and min(expected.ndim, actual.ndim) > 1):
        return Agreement(problem=f"has shape {list(actual.shape)}, and the reference {list(expected.shape)}")
    if {expected.dtype.kind, actual.dtype.kind} & set("SU"):
        same = np.array_equal(expected.ravel(), actual.ravel())
        return Agreement(1.0, 0.0) if same else Agreement(problem="holds other strings than the reference")
    wanted, got = _reals(expected), _reals(actual)
    if np.isnan(got).any() or np.isnan(wanted).any():
        return Agreement(problem="holds NaN" if np.isnan(got).any() else "holds NaN in the reference")
    finite = np.isfinite(wanted) & np.isfinite(got)
    if not np.array_equal(wanted[~finite], got[~finite]):  # a mask may rightly be infinite in both
        return Agreement(problem="holds infinity" if np.isinf(got).any() else "holds infinity in the reference")
    shape = max(shapes, key=len)
    has_classes = expected.dtype.kind == "f" and len(shape) in (1, 2) and shape[-1] > k and expected.size > 0
    return Agreement(
        cosine=_cosine(wanted[finite], got[finite]),
        max_error=float(np.abs(wanted[finite] - got[finite]).max(initial=0)),
        top_k=_top_k(wanted.reshape(-1, shape[-1]), got.reshape(-1, shape[-1]), k) if has_classes else None,
    )


def _reals(array: Array) -> Array:
    flat = array.ravel()
    return flat.astype("complex128").view("float64") if array.dtype.kind == "c" else flat.astype("float64")


def _cosine(first: Array, second: Array) -> float:
    peaks = [np.abs(side).max(initial=0) for side in (first, second)]
    if not all(peaks):  # zeros have no direction
        return float(not any(peaks))
    first, second = first / peaks[0], second / peaks[1]  # so that no square overflows
    return float(np.clip(first @ second / np.sqrt((first @ first) * (second @ second)), -1, 1))


def _top_k(expected: Array, actual: Array, k: int) -> float:
    """A class that ties with the reference's kth best counts as one of its k best."""
    chosen = np.argsort(-actual, axis=1, kind="stable")[:, :k]
    kth_best = np.sort(expected, axis=1)[:, -k, None]
    return float((np.take_along_axis(expected, chosen, axis=1) >= kth_best).mean())
