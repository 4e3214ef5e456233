"""Reads ONNX Runtime's own `.ort` format, the only one that its minimal builds load. The numbers are `ort.fbs`'s."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from orchestrator.backends.onnx.controls import controls
from orchestrator.backends.onnx.format import DTYPES
from orchestrator.backends.onnx.format import FORMAT as ONNX_FORMAT
from orchestrator.backends.onnx.operators import Graph, Node, has_selectors, is_quantized, selections
from orchestrator.models.model import SEQUENCE_OR_MAP, Model, TensorInfo
from orchestrator.models.reading.flatbuffer import Table
from orchestrator.models.reading.formats import Format, ModelFile, Reader, element_count
from orchestrator.models.reading.identify import Content, Kind
from orchestrator.models.reading.protobuf import Malformed, mapped

_VERSION, _MODEL = 0, 1  # InferenceSession
_OPSETS, _PRODUCER, _PRODUCER_VERSION, _GRAPH = 1, 2, 3, 7  # Model
_INITIALIZERS, _VALUES, _NODES, _INPUTS, _OUTPUTS = 0, 1, 2, 5, 6  # Graph
_OP_TYPE, _NODE_INPUTS, _NODE_OUTPUTS, _ATTRIBUTES, _OUTER_INPUTS = 5, 8, 9, 10, 12  # Node
_SUBGRAPH = 7  # Attribute
_NAME, _DIMS = 0, 2  # Tensor
_TYPE = 2  # ValueInfo
_KIND, _CONTENT = 1, 2  # TypeInfo
_TENSOR_KIND = 1
_FIXED_DIMENSION = 1

ORT = Kind("an ONNX Runtime model", ".ort")


def _identify(content: Content) -> Kind | None:
    return ORT if content.head[4:8] == b"ORTM" else None


def _read(file: ModelFile) -> Model:
    root = Table(mapped(file.path))
    model = root.table(_MODEL)
    graph = model and model.table(_GRAPH)
    if not model or not graph:
        raise Malformed("it holds no graph")
    parts = list(_graphs(graph))
    operators = Counter(node.text(_OP_TYPE) for part in parts for node in part.tables(_NODES))
    values = {value.text(_NAME): value for value in graph.tables(_VALUES)}
    weights = {tensor.text(_NAME) for tensor in graph.tables(_INITIALIZERS)}
    outline = _outline(graph)
    return Model(
        format="ort",
        path=file.path,
        files={"model.ort": file.path},  # ONNX Runtime goes by the extension.
        inputs=[_tensor_info(name, values.get(name)) for name in graph.texts(_INPUTS) if name not in weights],
        outputs=[_tensor_info(name, values.get(name)) for name in graph.texts(_OUTPUTS)],
        operators=operators,
        parameters=sum(element_count(tensor.longs(_DIMS)) for part in parts for tensor in part.tables(_INITIALIZERS)),
        quantized=is_quantized(operators),
        selections=selections(outline) if has_selectors(operators) else (),
        controls=controls(outline, graph.texts(_INPUTS)),
        details={
            "format_version": root.text(_VERSION),
            "opsets": {opset.text(0) or "ai.onnx": opset.integer(1, "q") for opset in model.tables(_OPSETS)},
            "producer": f"{model.text(_PRODUCER)} {model.text(_PRODUCER_VERSION)}".strip(),
        },
    )


def _subgraphs(node: Table) -> list[Table]:
    return [graph for attribute in node.tables(_ATTRIBUTES) if (graph := attribute.table(_SUBGRAPH))]


def _graphs(graph: Table) -> Iterator[Table]:
    yield graph
    for node in graph.tables(_NODES):
        for subgraph in _subgraphs(node):
            yield from _graphs(subgraph)


def _outline(graph: Table) -> Graph:
    """The optimiser adds its nodes at the end, so they have to be put in running order."""
    nodes = graph.tables(_NODES)
    makers = {name: node for node in nodes for name in node.texts(_NODE_OUTPUTS) if name}
    needs = {
        node: [makers[name] for name in node.texts(_NODE_INPUTS) + node.texts(_OUTER_INPUTS) if name in makers]
        for node in nodes
    }
    try:
        ordered = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise Malformed("its graph has a cycle") from error
    return Graph(list(map(_node, ordered)), graph.texts(_OUTPUTS))


def _node(node: Table) -> Node:
    subgraphs = list(map(_outline, _subgraphs(node)))
    return Node(node.text(_OP_TYPE), node.texts(_NODE_INPUTS), node.texts(_NODE_OUTPUTS), subgraphs)


def _tensor_info(name: str, value: Table | None) -> TensorInfo:
    kind = value and value.table(_TYPE)
    content = kind and kind.table(_CONTENT)
    if not kind or not content:
        return TensorInfo(name)
    if kind.integer(_KIND, "B") != _TENSOR_KIND:
        return TensorInfo(name, SEQUENCE_OR_MAP)
    shape = content.table(1)
    dimensions = tuple(_dimension(one.table(0)) for one in shape.tables(0)) if shape else None
    return TensorInfo(name, DTYPES.get(content.integer(0)), dimensions)


def _dimension(value: Table | None) -> int | str | None:
    if value is None:
        return None
    is_fixed = value.integer(0, "b") == _FIXED_DIMENSION and value.integer(1, "q") >= 0
    return value.integer(1, "q") if is_fixed else value.text(2) or None


FORMAT = Format(
    "ort",
    runtime="onnxruntime",
    readers=[Reader(ORT.description, _read, (".ort",), kinds=(ORT,), rank=3)],
    identify=_identify,
    references=ONNX_FORMAT.references,
)
