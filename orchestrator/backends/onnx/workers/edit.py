"""Steps that change an ONNX graph and leave its precision alone."""

from __future__ import annotations

import difflib

import onnx

from orchestrator.backends.onnx.workers.graphs import graphs, load, save, with_fixed_shapes, with_opset
from orchestrator.models.toolchains.workers.protocol import Refusal, Report, Request, user_function


def simplify(request: Request) -> None:
    import onnxslim

    model = load(request)
    ir_version = model.ir_version
    model = onnxslim.slim(model)
    model.ir_version = max(ir_version, 4)  # From IR version 4 on, weights need not be listed as inputs.
    save(model, request)


def fix_shapes(request: Request) -> None:
    save(with_fixed_shapes(load(request, weights=False), request), request)


def change_opset(request: Request) -> None:
    save(with_opset(load(request, weights=False), request.options["version"]), request)


def cut(request: Request) -> None:
    model = onnx.shape_inference.infer_shapes(load(request, weights=False))
    graph = model.graph
    starts = request.options["inputs"]
    ends = request.options["outputs"] or [value.name for value in graph.output]
    typed = [value.name for value in [*graph.input, *graph.value_info, *graph.output]]
    for name in [*starts, *ends]:
        if name not in typed:
            nearest = difflib.get_close_matches(name, typed, n=1)
            fix = (
                f"Did you mean '{nearest[0]}'?" if nearest else "Name a node's output; a viewer like Netron shows them."
            )
            raise Refusal(f"the model has no tensor '{name}' of a known type", fix)
    weights = {tensor.name for tensor in graph.initializer}
    others = [value.name for value in graph.input if value.name not in {*weights, *starts}]
    part = onnx.utils.Extractor(model).extract_model([*starts, *others], ends)
    read = {*ends, *(name for inner in graphs(part.graph) for node in inner.node for name in node.input)}
    if unused := [name for name in starts if name not in read]:
        raise Refusal(f"no output depends on '{unused[0]}'", "Remove it from 'inputs'.")
    for value in [value for value in part.graph.input if value.name not in read]:
        part.graph.input.remove(value)
    part.ir_version = max(part.ir_version, 4)
    save(part, request)


def user_step(request: Request) -> None:
    model = load(request)
    name = request.options["function"].rpartition(":")[2]
    returned = user_function(request.options["script"], name)(model, **request.options["arguments"])
    if returned is not None and not isinstance(returned, onnx.ModelProto):
        raise Refusal(f"{name} returned a {type(returned).__name__}", "Return an onnx.ModelProto, or edit it in place.")
    save(model if returned is None else returned, request)
    if problem := _checker_problem(request.output):
        raise Refusal(f"{name} made an invalid model: {problem}", "Correct the function.")


def check(request: Request) -> Report:
    return {"problem": _checker_problem(request.model)}


def _checker_problem(path: str) -> str | None:
    try:
        onnx.checker.check_model(path, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return " ".join(str(error).split())
    return None
