"""Reads a `.rknn` file: a header, the compiled graph, and a description in JSON."""

from __future__ import annotations

import ast
import json
import re
import struct
from pathlib import Path
from typing import Any

from orchestrator.backends.rknn.chips import TOOLKIT_2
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
        ends = sorted(source.get("attrs", {}).items(), key=lambda pair: pair[1]["idx"])
        inputs = [_input(name, end) for name, end in ends if not end["is_output"]]
        outputs = [TensorInfo(name, None, tuple(end["shape"])) for name, end in ends if end["is_output"]]
        quantized = any(map(_is_quantized, description["norm_tensor"]))
    except (struct.error, ValueError, SyntaxError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Malformed("it is cut short or damaged") from error
    details = {
        "toolkit": 2 if set(chips) & set(TOOLKIT_2.chips) or source else 1,
        "toolkit_version": description.get("version"),
        "format_version": version,
        "chips": chips,
    }
    return Model("rknn", path, {path.name: path}, inputs or None, outputs or None, quantized=quantized, details=details)


def _description(data: memoryview) -> tuple[int, dict[str, Any]]:
    version, graph_size = struct.unpack_from("<QQ", data, 8)
    start = graph_size + (64 if graph_size and version & 0xFF > 1 else 24)
    (size,) = struct.unpack_from("<Q", data, min(start, len(data)))
    return version, json.loads(bytes(data[start + 8 : start + 8 + size]))


def _source_notes(data: memoryview) -> dict[str, Any]:
    """Recent toolkits describe the source model in a Python literal. Only this tells an input's layout."""
    found = re.search(rb"\{'attrs': \{[^\0]*", data)
    return dict(ast.literal_eval(found[0].decode())) if found else {}


def _input(name: str, end: dict[str, Any]) -> TensorInfo:
    """As the NPU takes it: images are NHWC, floats may come as any type, and `rknn_batch_size` is not recorded."""
    shape = list(end["shape"])
    if len(shape) == 4 and end["layout"] == "nchw":
        shape.append(shape.pop(1))
    if shape[:1] == [1]:
        shape[0] = "batch"
    return TensorInfo(name, None if end["dtype"].startswith("float") else end["dtype"], tuple(shape))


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
