"""ONNX to TensorFlow with onnx2tf, which moves channels to the last axis and does not say where it did."""

from __future__ import annotations

import importlib
import io
import re
import sys
import traceback
from contextlib import redirect_stdout
from itertools import permutations
from types import ModuleType
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf

from orchestrator.backends.litert.workers.defaults import spell_out_defaults
from orchestrator.backends.litert.workers.gelu import fuse_gelu
from orchestrator.backends.litert.workers.pooling import pad_pools_with_zeros
from orchestrator.backends.litert.workers.traced import Traced
from orchestrator.plugin.worker import Refusal, Request

_TAKE_CHANNELS_FIRST = re.compile("Conv|Pool|Resize|InstanceNormalization|DepthToSpace|SpaceToDepth")
_REARRANGE = ("Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "MatMul", "Gemm", "Gather", "Shape")


def trace_onnx(request: Request) -> Traced:
    session, model = _folded(request)
    fuse_gelu(model.graph)
    spell_out_defaults(model.graph)
    if request.options["precision"] == "int8":
        pad_pools_with_zeros(model)
    names = [str(one.name) for one in request.inputs]
    shapes = {str(one.name): one.shape or [] for one in request.inputs}
    images = [name for name in names if 3 <= len(shapes[name]) <= 5 and _has_channels(model.graph, name)]
    converted = _onnx2tf(model, kept=[name for name in names if name not in images])
    specs = [tf.TensorSpec(tensor.shape, tensor.dtype) for tensor in converted.inputs]
    function = tf.function(lambda *values: tf.nest.flatten(converted(list(values))), autograph=False)
    traced = Traced(function.get_concrete_function(*specs), names, [one.name for one in session.get_outputs()])
    for name, spec in zip(names, specs):
        axes = [0, *range(2, len(shapes[name])), 1]
        if name in images and list(spec.shape) == [shapes[name][axis] for axis in axes]:
            traced.input_axes[name] = axes
    _find_output_axes(traced, session, request)
    return traced


def _folded(request: Request) -> tuple[Any, Any]:
    """The model at the job's shapes, with its constants folded, since onnx2tf follows fixed shapes far better."""
    model = onnx.load(request.model)
    shapes = {one.name: one.shape or [] for one in request.inputs}
    for info in model.graph.input:
        for dimension, size in zip(info.type.tensor_type.shape.dim, shapes.get(info.name, [])):
            dimension.dim_value = size
    for info in [info for info in model.graph.input if info.name not in shapes]:  # Old exporters list the weights.
        model.graph.input.remove(info)
    model.ir_version = max(model.ir_version, 4)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    folded = request.folder / "folded.onnx"
    options.optimized_model_filepath = str(folded)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    model = onnx.shape_inference.infer_shapes(onnx.load(folded))
    folded.unlink()
    used = {"", *(node.domain for node in model.graph.node)}
    for opset in [opset for opset in model.opset_import if opset.domain not in used]:
        model.opset_import.remove(opset)
    return session, model


def _has_channels(graph: Any, name: str) -> bool:
    """Whether the input, with its axes as they came, meets an operator for images or the features that one made.

    Any other keeps its layout.
    """
    reached = {name}
    features: set[str] = set()
    for node in graph.node:
        if node.op_type in _REARRANGE:
            continue
        if _TAKE_CHANNELS_FIRST.search(node.op_type) or not features.isdisjoint(node.input):
            if not reached.isdisjoint(node.input):
                return True
            features.update(node.output)
        elif not reached.isdisjoint(node.input):
            reached.update(node.output)
    return False


def _onnx2tf(model: Any, kept: list[str]) -> Any:
    sys.modules["cv2"] = ModuleType("cv2")  # It imports OpenCV for ImageDecoder alone, which LiteRT cannot run.
    tool: Any = importlib.import_module("onnx2tf.onnx2tf")
    # It would download pictures to try its own work on.
    tool.download_test_image_data = lambda: np.random.RandomState(0).rand(20, 128, 128, 3).astype("float32")
    said = io.StringIO()
    try:
        with redirect_stdout(said):
            return tool.convert(
                onnx_graph=model,
                output_folder_path=".",
                keep_shape_absolutely_input_names=kept or None,
                # LiteRT has no Erf, so one outside a GELU is built from other operators.
                replace_to_pseudo_operators=["erf"],
                not_use_onnxsim=True,
                not_use_opname_auto_generate=True,
                disable_model_save=True,
                verbosity="error",
            )
    except (SystemExit, Exception) as error:
        problem = _why_it_gave_up(error, said.getvalue())
        raise Refusal(problem, "End the model before that operator with 'cut', or bring a .tflite file.") from error
    finally:
        print(said.getvalue())


def _why_it_gave_up(error: BaseException, said: str) -> str:
    """It prints a refusal and exits. A fault of its own names no operator, but each has a module of its name."""
    files = " ".join(frame.filename for frame in traceback.extract_tb(error.__traceback__))
    operator = re.search(r"onnx2tf/ops/(\w+)\.py", files)
    refusal = re.search(r"ERROR: *(.+)", re.sub(r"\x1b\[[\d;]*m", "", said))
    reason = refusal[1] if refusal and isinstance(error, SystemExit) else str(error).strip().partition("\n")[0]
    return f"onnx2tf gave up{f' on {operator[1]}' if operator else ''}: {reason[:400]}"


def _find_output_axes(traced: Traced, session: Any, request: Request) -> None:
    """Shapes cannot tell [1, 8, 8, 8] from its transpose, so both models run, and the nearest order is taken."""
    if all(len(one.shape) < 3 for one in session.get_outputs()):
        return
    random = np.random.RandomState(0)
    feed = {str(one.name): np.asarray(random.uniform(size=one.shape)).astype(one.dtype) for one in request.inputs}
    moved = [feed[name].transpose(traced.input_axes.get(name, range(feed[name].ndim))) for name in traced.input_names]
    outputs = zip(traced.output_names, session.run(None, feed), traced.function(*map(tf.constant, moved)))
    for name, source, tensor in outputs:
        if 3 <= source.ndim <= 6:
            axes = _nearest_axes(source.astype("float64"), tensor.numpy())
            if axes != sorted(axes):
                traced.output_axes[name] = axes


def _nearest_axes(source: Any, converted: Any) -> list[int]:
    """It is empty if no order gives that shape. The step's check then reports the difference."""
    orders = [axes for axes in permutations(range(source.ndim)) if source.transpose(axes).shape == converted.shape]
    return list(min(orders, key=lambda axes: np.nansum(abs(source.transpose(axes) - converted)), default=()))
