"""Reads a `.rknn` file: a header, the compiled graph, and a description in JSON."""

from __future__ import annotations

import ast
import json
import re
import struct
from pathlib import Path
from typing import Any

from orchestrator.backends.rknn.chips import TOOLKIT_2
from orchestrator.backends.rknn.workers.layout import as_nhwc
from orchestrator.models.model import Model, TensorInfo
from orchestrator.models.reading.formats import Format, Reader
from orchestrator.models.reading.identify import Kind
from orchestrator.models.reading.protobuf import Malformed, mapped


def read_rknn(path: Path) -> Model:
    data = mapped(path)
    if bytes(data[:4]) != b"RKNN":
        raise Malformed("it is encrypted" if bytes(data[:8]) == b"CYPTRKNN" else "it does not start with 'RKNN'")
    try:
        version, description = _description(data)
        chips = [chip.lower() for chip in description.get("target_platform", [])]
        source = _source_notes(data)
        toolkit = 2 if set(chips) & set(TOOLKIT_2.chips) or source else 1
        notes = source.get("attrs", {})
        ends = sorted(notes.items(), key=lambda pair: pair[1]["idx"])
        compiled = _compiled_inputs(description)
        shapes = {
            name: [
                as_nhwc(shape, end["layout"]) for shape in source.get("dynamic_shapes", {}).get(name) or [end["shape"]]
            ]
            for name, end in ends
            if not end["is_output"]
        }
        inputs = [_input(name, notes[name]["dtype"], shapes[name]) for name in shapes]
        inputs = inputs or [_undescribed_input(tensor, toolkit, description) for tensor in compiled]
        outputs = [TensorInfo(name, None, tuple(end["shape"])) for name, end in ends if end["is_output"]]
        sets = [list(one) for one in zip(*shapes.values(), strict=True)]
        precisions = list(map(_precision, compiled))
        quantized = any(map(_is_quantized, description["norm_tensor"]))
    except (struct.error, ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Malformed("it is cut short or damaged") from error
    details = {
        "toolkit": toolkit,
        "toolkit_version": description.get("version"),
        "format_version": version,
        "chips": chips,
        "input_precisions": precisions,
        **({"dynamic_shapes": sets} if len(sets) > 1 else {}),
    }
    return Model("rknn", path, {path.name: path}, inputs or None, outputs or None, quantized=quantized, details=details)


def _description(data: memoryview) -> tuple[int, dict[str, Any]]:
    version, graph_size = struct.unpack_from("<QQ", data, 8)
    start = graph_size + (64 if graph_size and version & 0xFF > 1 else 24)
    (size,) = struct.unpack_from("<Q", data, min(start, len(data)))
    return version, json.loads(bytes(data[start + 8 : start + 8 + size]))


def _source_notes(data: memoryview) -> dict[str, Any]:
    """Recent toolkits describe the source model in a Python literal. Up to 1.4, it has only the outputs."""
    found = re.search(rb"\{'attrs': \{[^\0]*", data)
    return dict(ast.literal_eval(found[0].decode())) if found else {}


def _compiled_inputs(description: dict[str, Any]) -> list[dict[str, Any]]:
    tensors = {tensor.get("tensor_id"): tensor for tensor in description["norm_tensor"]}
    links = [link for link in description.get("graph", []) if link["left"] == "input"]
    return [tensors[link["right_tensor_id"]] for link in sorted(links, key=lambda link: link["left_tensor_id"])]


def _input(name: str, dtype: str, shapes: list[list[int]]) -> TensorInfo:
    """As the NPU takes it: images are NHWC, floats may come as any type, and `rknn_batch_size` is not recorded."""
    if not all(type(size) is int and abs(size) < 2**63 for shape in shapes for size in shape):
        raise Malformed("its inputs are damaged")
    shape: list[int | str | None] = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]
    if shape[:1] == [1]:
        shape[0] = "batch"
    default = tuple(shapes[0]) if len(shapes) > 1 else None
    return TensorInfo(name, None if dtype.startswith("float") else dtype, tuple(shape), default)


def _undescribed_input(tensor: dict[str, Any], toolkit: int, description: dict[str, Any]) -> TensorInfo:
    """From the compiled graph, which gives no layout, and in toolkit 1 lists sizes backwards.

    The shape is a guess, so the input gets no name, which lets a job's own inputs replace it.
    """
    size = list(map(int, tensor["size"][:: -1 if toolkit == 1 else 1]))
    may_be_nhwc = re.match("tensorflow|tflite|keras", description.get("ori_network_platform", ""), re.IGNORECASE)
    return _input("", "float32", [as_nhwc(size, None if may_be_nhwc else "nchw")])


def _precision(tensor: dict[str, Any]) -> str:
    width = re.search(r"int(8|16)$", tensor["dtype"].get("vx_type", ""), re.IGNORECASE)
    return f"{width[1]}-bit" if width and _is_quantized(tensor) else "unquantized"


def _is_quantized(tensor: dict[str, Any]) -> bool:
    dtype = tensor["dtype"]
    return bool(dtype.get("qnt_method") or re.search("AFFINE|DFP", dtype.get("qnt_type", "")))


RKNN = Kind("an RKNN model", ".rknn")
FORMAT = Format(
    "rknn",
    runtime="rknn",
    readers=[Reader(RKNN.description, lambda file: read_rknn(file.path), (".rknn",), kinds=(RKNN, None), rank=1)],
    identify=lambda content: RKNN if content.head.startswith(b"RKNN\0\0\0\0") else None,
    file_name="model.rknn",
)
