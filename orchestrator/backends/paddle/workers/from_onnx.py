"""ONNX to Paddle, with X2Paddle."""

from __future__ import annotations

import itertools
import os
import re
import shutil
from typing import Any

import onnx

from orchestrator.backends.onnx.workers.graphs import graphs, load, opset_of, with_fixed_shapes
from orchestrator.models.toolchains.workers.protocol import Refusal, Report, Request

_NEWEST_OPSET = 15  # X2Paddle reads any later opset as this one.


def convert(request: Request) -> Report:
    from x2paddle.convert import onnx2paddle

    model = with_fixed_shapes(load(request), request)
    _restate_for_old_opset(model)
    _refuse_unsupported(model.graph)
    names = _use_plain_names(model.graph)
    scratch = request.folder / "scratch"
    scratch.mkdir()
    onnx.save(model, scratch / "source.onnx")
    os.environ["FLAGS_enable_pir_api"] = "0"  # noqa: SIM112 (under Paddle 3, this keeps the format that Lite reads)
    onnx2paddle(str(scratch / "source.onnx"), str(scratch), disable_feedback=True, enable_onnx_checker=False)
    saved = [file for file in scratch.glob("inference_model/model.*") if file.suffix in (".pdmodel", ".pdiparams")]
    if not saved:  # On some failures X2Paddle only logs, and returns as usual.
        raise RuntimeError("X2Paddle wrote no model")
    for file in saved:
        file.rename(request.folder / file.name)
    shutil.rmtree(scratch)
    return {"renamed": {one.name: f"x2paddle_{names[str(one.name)]}" for one in request.inputs}}


def _refuse_unsupported(graph: onnx.GraphProto) -> None:
    from x2paddle.op_mapper.onnx2paddle.opset15 import OpSet15

    mapper = OpSet15(type("Decoder", (), {"graph": None}), None)
    known = {*dir(mapper), *mapper.directly_map_ops, *mapper.elementwise_ops, "Dropout"}
    if missing := sorted({node.op_type for node in graph.node} - known):
        fix = "Put 'fix-shapes' and 'simplify' first, export with an older opset, or cut those operators off."
        raise Refusal(f"X2Paddle cannot convert {', '.join(missing)}", fix)


def _restate_for_old_opset(model: onnx.ModelProto) -> None:
    """onnx's own converter gives up on most real models, though only these few spellings have changed."""
    graph = model.graph
    constants: dict[str, Any] = {tensor.name: tensor for tensor in graph.initializer}
    constants.update({node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"})
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "HardSwish":
            gate = f"{node.output[0]}/gate"
            node.op_type = "Mul"
            node.input.append(gate)
            graph.node.insert(
                index, onnx.helper.make_node("HardSigmoid", node.input[:1], [gate], alpha=1 / 6, beta=0.5)
            )
        for attribute in list(node.attribute):
            if node.op_type.endswith("Pool") and attribute.name == "dilations" and set(attribute.ints) == {1}:
                node.attribute.remove(attribute)
        takes_axes = node.op_type.startswith("Reduce") and node.op_type != "ReduceSum" and len(node.input) == 2
        if takes_axes and node.input[1] in constants:
            axes = onnx.numpy_helper.to_array(constants[node.input.pop()])
            node.attribute.append(onnx.helper.make_attribute("axes", axes.ravel().tolist()))
    version = min(opset_of(model), _NEWEST_OPSET)
    del model.opset_import[:]
    model.opset_import.add(version=version)


def _use_plain_names(graph: onnx.GraphProto) -> dict[str, str]:
    """X2Paddle writes a Python program, with each tensor's name as a variable, and runs it."""
    names = {"": ""}  # An empty name stands for an optional input that is left out, so it must stay empty.
    taken = set()

    def plain(name: str) -> str:
        if name not in names:
            stem = re.sub(r"[^A-Za-z0-9]", "_", name)
            candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
            names[name] = next(candidate for candidate in candidates if candidate not in taken)
            taken.add(names[name])
        return names[name]

    for part in graphs(graph):
        for values in (part.input, part.output, part.value_info, part.initializer):
            for value in values:
                value.name = plain(value.name)
        for node in part.node:
            node.input[:], node.output[:] = map(plain, list(node.input)), map(plain, list(node.output))
    return names
