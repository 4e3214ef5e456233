"""From what a source model takes to what its `.rknn` takes. The simulator and the board both get their input here."""

from __future__ import annotations

from typing import Any

import numpy as np

from orchestrator.backends.rknn.workers.layout import is_nhwc
from orchestrator.models.toolchains.workers.protocol import Refusal


def mean_and_std(shape: Any, dtype: str, options: dict[str, Any]) -> tuple[list[float], list[float]]:
    """One of each for every channel of an NCHW shape. Only images are normalised."""
    channels = shape[1] if len(shape) > 1 else 1
    if len(shape) != 4 or not dtype.startswith("float"):
        return [0.0] * channels, [1.0] * channels
    mean = options["mean"]
    std = [round(1 / scale, 9) for scale in options["scale"]]
    if {len(mean), len(std)} - {1, channels}:
        problem = f"'mean' and 'std' have {len(mean)} and {len(std)} values, and the input has {channels} channels"
        raise Refusal(problem, "Give one value, or one for each channel; or correct 'layout'.")
    return mean * (channels // len(mean)), std * (channels // len(std))


def unnormalised(array: Any, options: dict[str, Any]) -> Any:
    """The values that become `array` once the NPU has applied the mean and std, as NCHW."""
    if is_nhwc(array.shape, options["layout"]):
        array = np.ascontiguousarray(array.transpose(0, 3, 1, 2))
    if array.dtype.kind != "f":
        return array
    if array.ndim == 4:
        mean, std = (np.reshape(one, (-1, 1, 1)) for one in mean_and_std(array.shape, array.dtype.name, options))
        array = array * std + mean
    return array.astype("float32")


def channels_last(array: Any) -> Any:
    return np.ascontiguousarray(array.transpose(0, 2, 3, 1)) if array.ndim == 4 else array


def for_npu(array: Any, options: dict[str, Any]) -> Any:
    one = channels_last(unnormalised(array, options))
    return np.concatenate([one] * options["rknn_batch_size"]) if options["rknn_batch_size"] > 1 else one
