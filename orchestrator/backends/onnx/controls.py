"""Which of a graph's inputs decide, by their values, the shapes of its tensors or which branch it takes."""

from __future__ import annotations

from collections.abc import Iterable

from orchestrator.backends.onnx.operators import Graph

# These are the positions of the operands whose values decide how much the operator, or what follows it, has to do.
_DECIDING = {
    "Slice": (1, 2, 3, 4), "Range": (0, 1, 2), "Resize": (2, 3), "NonMaxSuppression": (2, 3, 4), "STFT": (1, 3),
    "Loop": (0, 1), "GroupQueryAttention": (5, 6), "Pad": (1, 3),
    **dict.fromkeys(("If", "ConstantOfShape", "NonZero", "Unique", "HannWindow", "HammingWindow"), (0,)),
    **dict.fromkeys(("Reshape", "Expand", "Tile", "TopK", "Upsample", "Split", "OneHot", "Compress", "DFT"), (1,)),
    **dict.fromkeys(("Squeeze", "Unsqueeze", "CenterCropPad", "Col2Im", "AffineGrid", "SplitToSequence"), (1,)),
    **dict.fromkeys(("LSTM", "GRU", "RNN"), (4,)),
}  # fmt: skip
# The first two ignore values. What comes out of the others is the network's own answer, and no longer a setting.
_ENDS = ("Shape", "Size", "Conv", "MatMul", "Gemm", "Einsum", "Attention", "LSTM", "GRU", "RNN", "Normalization")


def controls(graph: Graph, inputs: Iterable[str]) -> frozenset[str]:
    found: set[str] = set()
    _follow(graph, {name: frozenset([name]) for name in inputs}, found)
    return frozenset(found)


def _follow(graph: Graph, sources: dict[str, frozenset[str]], found: set[str]) -> None:
    """`sources` has the inputs that each value was computed from."""
    for node in graph.nodes:
        for subgraph in node.subgraphs:
            _follow(subgraph, sources, found)
        for position in _DECIDING.get(node.operator, ()):
            found.update(*(sources.get(name, ()) for name in node.inputs[position : position + 1]))
        read = [*node.inputs, *(name for subgraph in node.subgraphs for name in subgraph.outputs)]
        reached = frozenset[str]().union(*(sources.get(name, ()) for name in read))
        if reached and not any(word in node.operator for word in _ENDS):
            sources |= dict.fromkeys(filter(None, node.outputs), reached)
