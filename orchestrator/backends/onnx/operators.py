"""What a graph's operators tell about a model, whichever format holds the graph."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

_QUANTIZED_SIGNS = ("uantizeLinear", "QLinear", "Integer", "NBits", "QGemm")
# Each selecting operator has the operators whose results are no longer a list of what it selected. `TopK` has many,
# because it also routes experts and finds neighbours in the middle of a network.
_SELECTORS = {
    "NonMaxSuppression": ("Shape", "Size"),
    "TopK": ("Shape", "Size", "Reduce", "Scatter", "Global", "OneHot", "ArgM", "MatMul", "Gemm", "Einsum", "Conv"),
}


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    subgraphs: list[Graph]


class Graph(NamedTuple):
    nodes: list[Node]  # They are in running order.
    outputs: list[str]


def is_quantized(operators: Collection[str]) -> bool:
    return any(sign in operator for operator in operators for sign in _QUANTIZED_SIGNS)


def has_selectors(operators: Collection[str]) -> bool:
    return not _SELECTORS.keys().isdisjoint(operators)


def selections(graph: Graph) -> tuple[int, ...]:
    """The outputs that list what an operator selected."""
    selected: set[str] = set()
    for selector in _SELECTORS:
        following: set[str] = set()
        _follow(graph, selector, following)
        selected |= following
    return tuple(index for index, name in enumerate(graph.outputs) if name in selected)


def _follow(graph: Graph, selector: str, following: set[str]) -> bool:
    """Adds the values that follow `selector`, and says whether an output does."""
    for node in graph.nodes:
        inside = [_follow(subgraph, selector, following) for subgraph in node.subgraphs]
        is_fed = not following.isdisjoint(node.inputs) and not node.operator.startswith(_SELECTORS[selector])
        if node.operator == selector or is_fed or any(inside):
            following.update(filter(None, node.outputs))
    return not following.isdisjoint(graph.outputs)
