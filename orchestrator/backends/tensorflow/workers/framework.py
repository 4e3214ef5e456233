"""TensorFlow models: to ONNX with tf2onnx, and run by TensorFlow itself."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tensorflow as tf
import tf2onnx
from onnx import defs
from tf2onnx import tf_loader

from orchestrator.backends.tensorflow.workers.lite import run_in
from orchestrator.models.toolchains.workers.protocol import Refusal, Report, Request, describe_failure


@dataclass
class Frozen:
    """A graph with its weights as constants. `names` has the signature's name for a tensor."""

    graph: Any
    inputs: list[str]
    outputs: list[str]
    names: dict[str, str] = field(default_factory=dict)


def export(request: Request) -> None:
    settings = {"opset": request.options["opset"], "output_path": request.output}
    if request.details["kind"] == "TFLite":
        fix = "To run the file as it is, set 'runtime: litert'."
        try:
            model, _ = tf2onnx.convert.from_tflite(request.model, **settings)
        except Exception as error:
            raise Refusal(f"tf2onnx cannot convert it: {describe_failure(error)['message']}", fix) from error
    else:
        fix = "Try another 'opset', or end the model earlier."
        frozen = freeze(request)
        settings.update(input_names=frozen.inputs, output_names=frozen.outputs, tensors_to_rename=frozen.names)
        model, _ = tf2onnx.convert.from_graph_def(frozen.graph, **settings)
    # tf2onnx only logs the operators that it cannot convert, and leaves them in the model.
    if missing := sorted({node.op_type for node in model.graph.node if not defs.has(node.op_type, node.domain)}):
        raise Refusal(f"tf2onnx cannot convert {', '.join(missing)}", fix)


def run(request: Request) -> Report:
    if request.details["kind"] == "TFLite":
        return run_in(tf.lite.Interpreter(request.model), request)
    frozen = freeze(request)
    tensors = {frozen.names.get(tensor, tensor): tensor for tensor in frozen.inputs}
    fed = {tensors.get(str(one.name), own): one for one, own in zip(request.inputs, frozen.inputs)}
    with tf.compat.v1.Session(graph=_imported(frozen.graph)) as session:
        return request.save_each(lambda: session.run(frozen.outputs, {name: one.array() for name, one in fed.items()}))


def freeze(request: Request) -> Frozen:
    kind = request.details["kind"]
    if kind == "SavedModel":
        return _from_saved_model(str(Path(request.model).parent), request.options.get("signature"))
    if kind == "Keras":
        import keras

        # tf2onnx's own Keras path fails on Keras 3. Safe mode refuses the Python code of Lambda layers.
        with tempfile.TemporaryDirectory(dir=request.folder) as folder:
            keras.saving.load_model(request.model, compile=False, safe_mode=True).export(folder)
            return _from_saved_model(folder, None)
    proto = tf.compat.v1.MetaGraphDef() if kind == "checkpoint" else tf.compat.v1.GraphDef()
    proto.ParseFromString(Path(request.model).read_bytes())
    inputs, outputs = _ends(_imported(proto.graph_def if kind == "checkpoint" else proto), request.options)
    loader = tf_loader.from_checkpoint if kind == "checkpoint" else tf_loader.from_graphdef
    return Frozen(*loader(request.model, inputs, outputs))


def _from_saved_model(folder: str, signature: str | None) -> Frozen:
    offered = [name for name in tf.saved_model.load(folder, tags=["serve"]).signatures if not name.startswith("_")]
    signature = signature or (offered[0] if len(offered) == 1 else "serving_default")
    if signature not in offered:
        fix = f"Set 'signature' to one of: {', '.join(offered)}." if offered else "Save it again with a signature."
        raise Refusal(f"the SavedModel has no signature '{signature}'", fix)
    return Frozen(
        *tf_loader.from_saved_model(folder, None, None, signatures=[signature], return_tensors_to_rename=True)
    )


def _imported(graph_def: Any) -> Any:
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    return graph


def _ends(graph: Any, options: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The tensors named in the options, else the placeholders and the results that depend on them."""
    inputs, outputs = (
        [name if ":" in name else f"{name}:0" for name in options.get(key, [])] for key in ("inputs", "outputs")
    )
    operations = graph.get_operations()
    known = {tensor.name for operation in operations for tensor in operation.outputs}
    if unknown := [name for name in [*inputs, *outputs] if name not in known]:
        raise Refusal(f"the graph has no tensor '{unknown[0]}'", "Correct 'inputs' or 'outputs'.")
    inputs = inputs or [operation.outputs[0].name for operation in operations if operation.type == "Placeholder"]
    fed = set(inputs)
    last = []
    for operation in operations:  # Operations come in an order in which they can run, so one pass is enough.
        if any(tensor.name in fed for tensor in operation.inputs):
            fed.update(tensor.name for tensor in operation.outputs)
            if not any(tensor.consumers() for tensor in operation.outputs):
                last += [tensor.name for tensor in operation.outputs[:1]]
    if not outputs and (not last or any(name.startswith("gradients") for name in fed)):
        raise Refusal("the graph's outputs cannot be guessed", "Name them: {tensorflow-to-onnx: {outputs: [NAME]}}")
    return inputs, outputs or last
