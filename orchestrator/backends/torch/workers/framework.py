"""PyTorch models: to ONNX with torch's own exporter, and run by torch itself."""

from __future__ import annotations

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils import _pytree as pytree

from orchestrator.models.toolchains.workers.protocol import Refusal, Report, Request, Tensor, user_function

# The dynamo exporter writes opset 18, and silently keeps it when it cannot convert that. Below this, it seldom can.
_OLDEST_DYNAMO_OPSET = 13


def export(request: Request) -> None:
    options = request.options
    model, arguments, keywords = load_with_examples(request)
    is_program = isinstance(model, torch.export.ExportedProgram)
    names = options["input_names"] or _input_names(request, model, len(tensors_in((arguments, keywords))))
    settings = {"input_names": names or None, "output_names": options["output_names"] or None}
    axes = _dynamic_axes(options["dynamic_axes"], names, is_program)
    if isinstance(model, torch.jit.ScriptModule):  # The dynamo exporter does not take TorchScript.
        settings.update(dynamo=False, dynamic_axes=axes)
    elif options["opset"] < _OLDEST_DYNAMO_OPSET and not is_program:
        settings.update(dynamo=False, dynamic_axes=axes, kwargs=keywords)
    else:
        shapes = tuple(axes.get(name) for name in names) if axes else None
        settings.update(dynamo=True, dynamic_shapes=shapes, external_data=False, kwargs=keywords)
    torch.onnx.export(model, arguments, request.output, opset_version=options["opset"], **settings)


def run(request: Request) -> Report:
    model, arguments, keywords = _load(request)
    module = model.module() if isinstance(model, torch.export.ExportedProgram) else model

    def infer() -> list[Any]:
        given, named = _with_tensors([torch.from_numpy(one.array()) for one in request.inputs], arguments, keywords)
        return [output.detach().numpy() for output in tensors_in(module(*given, **named))]

    with torch.no_grad():
        return request.save_each(infer)


def load_with_examples(request: Request) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """The model, with the arguments to export it for."""
    model, arguments, keywords = _load(request)
    is_program = isinstance(model, torch.export.ExportedProgram)
    if not is_program and request.inputs and all(one.shape is not None for one in request.inputs):
        arguments, keywords = _examples(request.inputs, arguments, keywords)
    elif not is_program and not arguments and not keywords:
        fix = "Give each a shape under 'inputs' or with --shape, or return (model, example_inputs)."
        raise Refusal("this model does not declare its inputs", fix)
    return model, arguments, keywords


def _load(request: Request) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """The model, with the example arguments that came with it."""
    kind = request.details["kind"]
    trusted = request.options.get("allow_pickle", False)
    if kind == "function":
        torch.manual_seed(0)  # A model with random weights must be the same one each time that it is made.
        return _unpack(user_function(request.model, request.details["function"])(), request.details["function"])
    with _pickles(allowed=trusted), open(request.model, "rb") as file:
        if kind == "exported program":
            program = torch.export.load(file)
            return (program, *(program.example_inputs or ((), {})))
        if kind == "TorchScript":
            return torch.jit.load(file, map_location="cpu").eval(), (), {}
        sys.path.insert(0, os.path.dirname(request.model))  # A pickle's classes are most likely defined beside it.
        return _unpack(torch.load(file, map_location="cpu", weights_only=False), "unpickling")


def _unpack(made: Any, maker: str) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    model, examples = made if isinstance(made, tuple) and len(made) == 2 else (made, ())
    if not isinstance(model, torch.nn.Module):
        fix = "Use a function that returns a torch.nn.Module, or (module, example_inputs)."
        raise Refusal(f"{maker} gave a {type(model).__name__}, not a module", fix)
    if isinstance(examples, dict):
        return model.eval(), (), examples
    return model.eval(), tuple(examples) if isinstance(examples, (tuple, list)) else (examples,), {}


@contextmanager
def _pickles(*, allowed: bool) -> Iterator[None]:
    """torch.export.load falls back on plain pickle, with no way to forbid it. Safe loading raises no such event."""
    guarding = not allowed
    wanted = []

    def guard(event: str, arguments: tuple[Any, ...]) -> None:
        if guarding and event == "pickle.find_class":
            wanted.append(".".join(arguments))
            raise RuntimeError(f"refused to unpickle {wanted[-1]}")

    sys.addaudithook(guard)
    try:
        yield
    finally:
        guarding = False
        if wanted:  # torch may have caught the refusal, and raised something else.
            fix = "If you trust the file, add the step {torch-to-onnx: {allow_pickle: true}}."
            raise Refusal(f"loading it would unpickle {wanted[0]}, and a pickle can run any code", fix)


def _examples(inputs: list[Tensor], arguments: Any, keywords: Any) -> tuple[Any, Any]:
    """Tensors of the shapes that the user gave, of the model's own types where it has told them."""
    own = tensors_in((arguments, keywords))
    if len(own) > len(inputs):
        return arguments, keywords
    dtypes = [
        *(tensor.dtype for tensor in own),
        *(getattr(torch, one.dtype or "float32") for one in inputs[len(own) :]),
    ]
    return _with_tensors(
        [torch.ones(one.shape, dtype=dtype) for one, dtype in zip(inputs, dtypes)], arguments, keywords
    )


def _with_tensors(tensors: list[Any], arguments: Any, keywords: Any) -> tuple[Any, Any]:
    """The example arguments with their tensors replaced, or just the tensors if those do not fit."""
    if len(tensors_in((arguments, keywords))) != len(tensors):
        return tuple(tensors), {}
    remaining = iter(tensors)
    arguments, keywords = pytree.tree_map_only(torch.Tensor, lambda _: next(remaining), (arguments, keywords))
    return arguments, keywords


def tensors_in(value: Any) -> list[Any]:
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _input_names(request: Request, model: Any, count: int) -> list[str]:
    """None where the exporter's own choice is the model's."""
    if isinstance(model, torch.export.ExportedProgram):
        return []
    if len(request.inputs) == count and all(one.name for one in request.inputs):
        return [str(one.name) for one in request.inputs]
    if isinstance(model, torch.jit.ScriptModule):
        return [argument.name for argument in model.forward.schema.arguments[1 : count + 1]]
    return list(inspect.signature(model.forward).parameters)[:count] if request.options["dynamic_axes"] else []


def _dynamic_axes(wanted: dict[str, list[int]], names: list[str], is_program: bool) -> dict[str, dict[int, str]]:
    if wanted and is_program:
        raise Refusal("an exported program's shapes are already decided", "Pass dynamic_shapes to torch.export.export.")
    if unknown := sorted(set(wanted) - set(names)):
        raise Refusal(f"'dynamic_axes' names no input: {unknown[0]}", f"Choose from: {', '.join(names)}.")
    return {name: {axis: f"{name}_{axis}" if axis else "batch" for axis in axes} for name, axes in wanted.items()}
