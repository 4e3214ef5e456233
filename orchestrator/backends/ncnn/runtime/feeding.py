"""Fitting a job's inputs to an ncnn graph, which checks none of them itself."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.backends.ncnn.workers.graph import SIZE_KEYS, Layer, read_graph
from orchestrator.plugin import Input, InputError, Model

_FIX = "Correct its shape under 'inputs', or --shape. An image is [1, CHANNELS, HEIGHT, WIDTH]."


def batch_axes(model: Model, inputs: Sequence[Input]) -> dict[str, int]:
    """By the name of each input and output that has one."""
    graph = read_graph(model.path)
    known = model.details.get("batch_axes", {})
    axes = {str(one.name): graph.batch_axis(str(one.name), one.shape, known) for one in inputs}
    return {**known, **{blob: axis for blob, axis in axes.items() if axis is not None}}


def check_inputs(model: Model, inputs: Sequence[Input]) -> None:
    """Given the wrong channels, ncnn reads past its weights, and times that without complaint."""
    graph = read_graph(model.path)
    axes = batch_axes(model, inputs)
    for one in inputs:
        shape = [size for axis, size in enumerate(one.shape) if axis != axes.get(str(one.name))]
        if one.dtype == "string":
            raise InputError(f"ncnn cannot take input '{one.name}' as strings", "Remove its 'dtype'.")
        if len(shape) > max(SIZE_KEYS):
            raise InputError(f"input '{one.name}' has more axes than ncnn's four and a batch", _FIX)
        for channels in filter(None, map(_channels_of, graph.readers_of(str(one.name)))):
            if len(shape) >= 3 and shape[0] != channels:
                raise InputError(f"input '{one.name}' takes {channels} channels, and is given {shape[0]}", _FIX)


def _channels_of(layer: Layer) -> int:
    """What a convolution takes follows from the count of its weights. It is 0 for any other layer."""
    kernel = layer.number(1) * layer.number(11, layer.number(1))
    if layer.type not in ("Convolution", "ConvolutionDepthWise") or not kernel or not layer.number(0):
        return 0
    return layer.number(6) * layer.number(7, 1) // (kernel * layer.number(0))
