"""Images as tensors, made the same way wherever orch takes them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.errors import InputError
from orchestrator.lazy import Array, np
from orchestrator.models.data import tensors
from orchestrator.spec.steps import ImageOptions

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".ppm", ".pgm", ".tif", ".tiff")
_MODES = {1: "L", 3: "RGB"}  # These are Pillow's, by the number of channels.


def image_tensor(files: Sequence[Path], shape: Sequence[int], dtype: str, options: ImageOptions) -> Array:
    """A tensor of exactly this shape and type. If the batch is larger than the files, they are repeated to fill it."""
    layout = layout_of(shape, options)
    height, width, channels = (shape[layout.index(axis)] for axis in "hwc")
    for name, numbers in (("mean", options.mean), ("scale", options.scale)):
        if len(numbers) not in (1, channels):
            problem = f"'{name}' has {len(numbers)} values for {channels} channels"
            raise InputError(problem, "Give one, or one for each.")
    if options.resize and options.resize < max(height, width):
        raise InputError(f"'resize' is smaller than the model's {height}x{width}", "Raise it, or remove it.")
    read = [_pixels(file, width, height, channels, options.resize) for file in files]
    pixels = np.stack([read[index % len(read)] for index in range(batch_of(shape))])
    values = ((pixels[..., ::-1] if options.channels == "bgr" else pixels) - options.mean) * options.scale
    values = values.transpose([0, *map("nhwc".index, layout[-3:])]).reshape(shape)
    return np.ascontiguousarray(tensors.cast(values.round() if tensors.integer_range(dtype) else values, dtype))


def batch_of(shape: Sequence[int]) -> int:
    """How many images a tensor of this shape holds."""
    return shape[0] if len(shape) == len("nchw") else 1


def shape_for(file: Path, shape: Sequence[int | str | None], options: ImageOptions) -> tuple[int, ...]:
    """`shape`, with the sizes that it leaves open taken from the image, or from `resize`."""
    last = options.layout == "nhwc" or (options.layout is None and bool(shape) and shape[-1] in _MODES)
    channels = len(shape) - (1 if last else 3)
    coloured = [3 if axis == channels and not isinstance(size, int) else size for axis, size in enumerate(shape)]
    with _upright(file) as image:
        own = {"n": 1, "h": options.resize or image.height, "w": options.resize or image.width}
    layout = layout_of(coloured, options)
    return tuple(size if isinstance(size, int) else own[axis] for axis, size in zip(layout, coloured, strict=True))


def layout_of(shape: Sequence[int | str | None], options: ImageOptions) -> str:
    """A letter for each axis, such as `nchw`, or `chw` for an input that has no batch."""
    for whole in [options.layout] if options.layout else ["nchw", "nhwc"]:
        layout = whole[-len(shape) :]
        if len(shape) in (3, 4) and 0 not in shape and shape[layout.index("c")] in _MODES:
            return layout
    problem = f"it takes {list(shape)}, which is not a batch of {options.layout or 'any'} images"
    raise InputError(problem, "Correct 'layout', or give .npy files.")


def _pixels(file: Path, width: int, height: int, channels: int, resize: int | None) -> Array:
    from PIL.Image import Resampling, fromarray

    with _upright(file) as opened:
        # Pillow would clip 16-bit grey at 255, which makes nearly all of it white.
        narrow = fromarray((np.asarray(opened) >> 8).astype("uint8")) if opened.mode.startswith("I") else opened
        image = (narrow.convert("RGBA") if narrow.mode == "P" else narrow).convert(_MODES[channels])
    zoom = min(image.size) / resize if resize else None
    span = (width * zoom, height * zoom) if zoom else image.size
    left, top = (max(0, (whole - part) / 2) for whole, part in zip(image.size, span, strict=True))
    centre = (left, top, image.width - left, image.height - top)
    resized = image.resize((width, height), Resampling.BILINEAR, centre)
    return np.asarray(resized, "float64").reshape(height, width, channels)


@contextmanager
def _upright(file: Path) -> Iterator[Image]:
    from PIL import Image, ImageOps

    try:
        with Image.open(file) as opened:
            yield ImageOps.exif_transpose(opened) or opened
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{file} is not a usable image: {error}", "Remove or replace it.") from error
