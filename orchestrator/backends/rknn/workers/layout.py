"""Where an input keeps its channels. The toolkit builds from NCHW, and the NPU takes NHWC."""

from __future__ import annotations

from collections.abc import Sequence

IMAGE_CHANNELS = (1, 3, 4)


def is_nhwc(shape: Sequence[int], layout: str | None = None) -> bool:
    """Unless `layout` says so, only a shape that ends in an image's few channels is NHWC."""
    if len(shape) != 4:
        return False
    if layout:
        return layout == "nhwc"
    return shape[1] not in (1, 3) and shape[3] in IMAGE_CHANNELS and shape[3] < shape[2]


def as_nchw(shape: Sequence[int], layout: str | None = None) -> list[int]:
    return [shape[0], shape[3], shape[1], shape[2]] if is_nhwc(shape, layout) else list(shape)


def as_nhwc(shape: Sequence[int], layout: str | None = None) -> list[int]:
    return [shape[0], *shape[2:], shape[1]] if len(shape) == 4 and not is_nhwc(shape, layout) else list(shape)
