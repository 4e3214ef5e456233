"""Exporters write GELU out with Erf. LiteRT has no Erf, but has GELU as one operator."""

from __future__ import annotations

import math
from typing import Any

from onnx import helper, numpy_helper


def fuse_gelu(graph: Any) -> None:
    """Each `0.5 * x * (1 + erf(x / sqrt(2)))` becomes one node, in whichever order its factors are multiplied."""
    terms = _Terms(graph)
    for node in graph.node:
        if node.op_type == "Mul" and (x := terms.argument_of_gelu(node.output[0])):
            node.CopyFrom(helper.make_node("Gelu", [x], list(node.output), node.name))
    _drop_unread(graph)


class _Terms:
    def __init__(self, graph: Any) -> None:
        self._makers = {node.output[0]: node for node in graph.node}
        scalars = (one for one in graph.initializer if math.prod(one.dims) == 1)
        self._scalars = {one.name: numpy_helper.to_array(one).item() for one in scalars}

    def argument_of_gelu(self, name: str) -> str | None:
        left, right = self._operands(name, "Mul")
        for factors in ([*self._operands(left, "Mul"), right], [left, *self._operands(right, "Mul")]):
            for x in filter(None, map(self._argument_of_bracket, factors)):
                if len(factors) == 3 and x in factors and any(self._is(one, 0.5) for one in factors):
                    return x
        return None

    def _argument_of_bracket(self, name: str) -> str | None:
        """The x of `1 + erf(x / sqrt(2))`."""
        for scaled in self._operands(self._beside(name, "Add", 1), "Erf"):
            quotient = self._operands(scaled, "Div")
            if quotient and self._is(quotient[1], math.sqrt(2)):
                return quotient[0]
            return self._beside(scaled, "Mul", math.sqrt(0.5))
        return None

    def _beside(self, name: str, operator: str, constant: float) -> str | None:
        """The other operand, if `name` is made by that operator from that constant."""
        operands = self._operands(name, operator)
        return next((one for one, other in zip(operands, operands[::-1]) if self._is(other, constant)), None)

    def _operands(self, name: str | None, operator: str) -> list[str]:
        node = self._makers.get(name)
        return list(node.input) if node is not None and node.op_type == operator else []

    def _is(self, name: str, constant: float) -> bool:
        value = self._scalars.get(name)
        return isinstance(value, float) and math.isclose(value, constant, rel_tol=1e-4)


def _drop_unread(graph: Any) -> None:
    """Only the kinds of node that a GELU was made of are dropped, and none if a subgraph might read them."""
    if any(attribute.HasField("g") for node in graph.node for attribute in node.attribute):
        return
    read = {one.name for one in graph.output}
    for index in reversed(range(len(graph.node))):
        node = graph.node[index]
        if node.op_type in ("Mul", "Add", "Erf", "Div") and node.output[0] not in read:
            del graph.node[index]
        else:
            read.update(node.input)
