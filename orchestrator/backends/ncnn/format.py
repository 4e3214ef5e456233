"""ncnn's models: a graph in a `.param` text file, and its weights in a `.bin` of the same name."""

from __future__ import annotations

import mmap
import shutil
import struct
from collections import Counter
from pathlib import Path
from typing import Any

from orchestrator.backends.ncnn.workers.graph import MAGIC, Graph, read_graph
from orchestrator.plugin import Content, Format, InputError, Kind, Malformed, Model, ModelFile, Reader, TensorInfo, Tool

NCNN = Kind("an ncnn model", ".param")
BINARY_GRAPH = Kind(
    "an ncnn graph in the binary form that ncnn2mem writes, which has no names",
    fix="Name the .param text file that it was made from.",
)
PNNX_GRAPH = Kind(
    "pnnx's own graph, which ncnn cannot load", fix="Name the .ncnn.param file that came with it.", is_part=True
)

_FP16_TAG = struct.pack("<I", 0x01306B47)  # It precedes each array of fp16 weights. As a float it is 3e-38.
# These layers compute in int8 if the setting with this key is not 0.
_INT8_KEYS = {
    **dict.fromkeys(("Convolution", "ConvolutionDepthWise", "InnerProduct", "RNN", "LSTM", "GRU"), 8),
    **dict.fromkeys(("Embed", "Gemm", "MultiHeadAttention", "SDPA"), 18),
}


def _identify(content: Content) -> Kind | None:
    if content.head.startswith(struct.pack("<I", int(MAGIC))):
        return BINARY_GRAPH
    if content.text.split()[:1] != [MAGIC.encode()]:
        return None
    return PNNX_GRAPH if b"\npnnx.input " in content.text else NCNN


def _read(file: ModelFile) -> Model:
    try:
        graph = read_graph(file.path)
    except ValueError as error:
        raise Malformed(str(error)) from error
    if not graph.inputs or not graph.outputs:
        raise Malformed("it has no Input layer, or no output")
    weights = _weights_beside(file.path)
    if weights == file.path or not weights.is_file():
        raise InputError(f"{file.path} has no weights beside it", f"Put them in {weights}.")
    shapes = {blob: list(shape) for blob in graph.inputs if (shape := graph.declared_shape(blob))}
    details: dict[str, Any] = {"declared_shapes": shapes}
    if _has_fp16_weights(weights):
        details["precision"] = "fp16"
    return Model(
        "ncnn",
        file.path,
        {file.path.name: file.path, weights.name: weights},
        inputs=[_input(graph, blob) for blob in graph.inputs],
        outputs=[TensorInfo(blob) for blob in graph.outputs],
        operators=Counter(layer.type for layer in graph.layers if layer.type != "Input"),
        quantized=any(layer.number(_INT8_KEYS[layer.type]) for layer in graph.layers if layer.type in _INT8_KEYS),
        details=details,
    )


def _input(graph: Graph, blob: str) -> TensorInfo:
    """A declared shape is only a default. An image's gets a batch axis, as it has in other formats."""
    shape = graph.declared_shape(blob)
    takes_indices = any(layer.type == "Embed" for layer in graph.readers_of(blob))
    default_shape = (1, *shape) if len(shape) >= 3 else shape
    return TensorInfo(blob, "int32" if takes_indices else None, default_shape=default_shape or None)


def _has_fp16_weights(weights: Path) -> bool:
    if not weights.stat().st_size:
        return False
    with weights.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        found = content.find(_FP16_TAG)
        while found > 0 and found % 4:
            found = content.find(_FP16_TAG, found + 1)
    return found >= 0


def _weights_beside(graph: Path) -> Path:
    return graph.with_suffix(".bin")


def _main_file(path: Path) -> Path:
    graph = path.with_suffix(".param") if path.suffix == ".bin" else path
    return graph if graph != path and graph.is_file() and _identify(Content(graph)) == NCNN else path


def _write(model: Model, output: Path) -> None:
    graph, weights = model.files.values()
    output.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(graph, output)
    shutil.copyfile(weights, _weights_beside(output))


FORMAT = Format(
    "ncnn",
    runtime="ncnn",
    readers=[Reader(NCNN.description, _read, (".param",), kinds=(NCNN, None), rank=4)],
    identify=_identify,
    file_name="model.param",
    write=_write,
    weights_beside=_weights_beside,
    stock_names=("model.ncnn.param", "model.ncnn.bin"),
    references=[Tool("ncnn", "orchestrator.backends.ncnn.workers.run:run", ("ncnn",))],
    main_file=_main_file,
)
