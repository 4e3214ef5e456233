"""Reads the structure of an ONNX file. The field numbers are those of `onnx.proto`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from orchestrator.backends.onnx.controls import controls
from orchestrator.backends.onnx.operators import Graph, Node, has_selectors, is_quantized, selections
from orchestrator.backends.onnx.tensor_files import read_tensor
from orchestrator.errors import InputError
from orchestrator.models.model import SEQUENCE_OR_MAP, Model, TensorInfo
from orchestrator.models.reading.formats import Format, Reader, copy_model, element_count
from orchestrator.models.reading.identify import Content, Kind
from orchestrator.models.reading.protobuf import Malformed, Message
from orchestrator.models.toolchains.tools import Tool

_IR_VERSION, _PRODUCER, _PRODUCER_VERSION, _GRAPH, _OPSETS = 1, 2, 3, 7, 8  # ModelProto
_NODES, _INITIALIZERS, _INPUTS, _OUTPUTS = 1, 5, 11, 12  # GraphProto
_NODE_INPUTS, _NODE_OUTPUTS, _OP_TYPE, _ATTRIBUTES = 1, 2, 4, 5  # NodeProto
_TENSOR, _SUBGRAPH = 5, 6  # AttributeProto
_DIMS, _TENSOR_NAME, _EXTERNAL_DATA = 1, 8, 13  # TensorProto

DTYPES = {
    1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64", 8: "string", 9: "bool",
    10: "float16", 11: "float64", 12: "uint32", 13: "uint64", 14: "complex64", 15: "complex128", 16: "bfloat16",
    17: "float8_e4m3fn", 18: "float8_e4m3fnuz", 19: "float8_e5m2", 20: "float8_e5m2fnuz", 21: "uint4", 22: "int4",
}  # fmt: skip
_BYTE_COUNT = re.compile(r"\d{1,20}")


def read_onnx(path: Path) -> Model:
    root = Message.from_file(path)
    if not root.has(_IR_VERSION) or not root.has(_GRAPH):
        raise Malformed("it holds no ONNX graph")
    graph = root.message(_GRAPH)
    operators: Counter[str] = Counter()
    tensors: list[Message] = []
    for part in _graphs(graph):
        tensors += part.messages(_INITIALIZERS)
        for node in part.messages(_NODES):
            operators[node.text(_OP_TYPE)] += 1
            tensors += [tensor for attribute in node.messages(_ATTRIBUTES) for tensor in attribute.messages(_TENSOR)]
    # Old files list their weights among the inputs.
    weights = {tensor.text(_TENSOR_NAME) for tensor in graph.messages(_INITIALIZERS)}
    inputs = [info for info in map(_tensor_info, graph.messages(_INPUTS)) if info.name not in weights]
    outline = _outline(graph)
    return Model(
        format="onnx",
        path=path,
        files={path.name: path, **_external_files(path, tensors)},
        inputs=inputs,
        outputs=list(map(_tensor_info, graph.messages(_OUTPUTS))),
        operators=operators,
        parameters=sum(element_count(tensor.integers(_DIMS)) for tensor in tensors),
        quantized=is_quantized(operators),
        selections=selections(outline) if has_selectors(operators) else (),
        controls=controls(outline, [info.name for info in inputs]),
        details={
            "ir_version": root.integer(_IR_VERSION),
            "opsets": {opset.text(1) or "ai.onnx": opset.integer(2) for opset in root.messages(_OPSETS)},
            "producer": f"{root.text(_PRODUCER)} {root.text(_PRODUCER_VERSION)}".strip(),
        },
    )


def _graphs(graph: Message) -> Iterator[Message]:
    yield graph
    for node in graph.messages(_NODES):
        for attribute in node.messages(_ATTRIBUTES):
            for subgraph in attribute.messages(_SUBGRAPH):
                yield from _graphs(subgraph)


def _outline(graph: Message) -> Graph:
    def node_of(node: Message) -> Node:
        subgraphs = [_outline(one) for attribute in node.messages(_ATTRIBUTES) for one in attribute.messages(_SUBGRAPH)]
        return Node(node.text(_OP_TYPE), node.texts(_NODE_INPUTS), node.texts(_NODE_OUTPUTS), subgraphs)

    return Graph(list(map(node_of, graph.messages(_NODES))), [output.text(1) for output in graph.messages(_OUTPUTS)])


def _tensor_info(value: Message) -> TensorInfo:
    name, kind = value.text(1), value.message(2)
    if not kind.has(1):
        return TensorInfo(name, SEQUENCE_OR_MAP if kind.has(4) or kind.has(5) else None)
    tensor = kind.message(1)
    shape = tuple(map(_dimension, tensor.message(2).messages(1))) if tensor.has(2) else None
    return TensorInfo(name, DTYPES.get(tensor.integer(1)), shape)


def _dimension(dimension: Message) -> int | str | None:
    return dimension.integer(1) if dimension.has(1) and dimension.integer(1) >= 0 else dimension.text(2) or None


def _external_files(path: Path, tensors: list[Message]) -> dict[str, Path]:
    sizes: dict[str, int] = {}
    for tensor in tensors:
        entry = {pair.text(1): pair.text(2) for pair in tensor.messages(_EXTERNAL_DATA)}
        if "location" in entry:
            end = sum(int(entry[key]) for key in ("offset", "length") if _BYTE_COUNT.fullmatch(entry.get(key, "")))
            name = PurePosixPath(entry["location"]).as_posix()
            sizes[name] = max(end, sizes.get(name, 0))
    for name, size in sizes.items():
        file = path.parent / name
        if name.startswith("/") or ".." in name.split("/"):
            raise InputError(f"{path} names weights outside its folder: {name}", "Save the model again with its data.")
        if not file.is_file():
            raise InputError(f"{path} keeps its weights in {name}, which is missing", f"Put {name} beside the model.")
        if file.stat().st_size < size:
            problem = f"{file} has {file.stat().st_size:,} bytes, and the model needs {size:,}"
            raise InputError(problem, "Copy or download it again; if it is in Git LFS, run `git lfs pull`.")
    return {name: path.parent / name for name in sizes}


ONNX = Kind("an ONNX model", ".onnx")


def _identify(content: Content) -> Kind | None:
    """The format has no signature, so it is known by an IR version and a graph with outputs."""
    return ONNX if content.protobuf.has(_IR_VERSION) and content.protobuf.message(_GRAPH).has(_OUTPUTS) else None


def _weights_beside(output: Path) -> Path:
    return output.with_name(f"{output.name}.data")


def _write(model: Model, output: Path) -> None:
    if len(model.files) == 1:
        copy_model(model, output)
        return
    import onnx

    weights = _weights_beside(output)
    whole = onnx.load(model.path)
    output.parent.mkdir(parents=True, exist_ok=True)
    weights.unlink(missing_ok=True)  # onnx would append to it.
    onnx.save(whole, output, save_as_external_data=True, location=weights.name)


FORMAT = Format(
    "onnx",
    runtime="onnxruntime",
    readers=[
        Reader(
            ONNX.description, lambda file: read_onnx(file.path), (".onnx",), kinds=(ONNX, None), rank=0, is_default=True
        )
    ],
    identify=_identify,
    file_name="model.onnx",
    write=_write,
    weights_beside=_weights_beside,
    references=[Tool(None, "orchestrator.backends.onnx.workers.run:run", ("onnxruntime",))],
    checker=Tool(None, "orchestrator.backends.onnx.workers.edit:check", ("onnx",)),
    refuses_linked_weights=True,
    tensor_readers={".pb": read_tensor},
)
