"""PyTorch to a Core ML program, with coremltools. It needs no Mac."""

from __future__ import annotations

import coremltools as ct
import numpy as np
import torch

from orchestrator.backends.torch.workers.framework import load_with_examples, tensors_in
from orchestrator.models.toolchains.workers.protocol import Refusal, Request


def convert(request: Request) -> None:
    try:
        model, arguments, keywords = load_with_examples(request)
    except Refusal as refusal:  # The refusal's advice names the other exporter's step, so it is reworded.
        raise Refusal(str(refusal), refusal.fix.replace("torch-to-onnx", "coreml")) from None
    examples = tensors_in((arguments, keywords))
    if not isinstance(model, (torch.jit.ScriptModule, torch.export.ExportedProgram)):
        model = torch.export.export(model, arguments, keywords)
    if isinstance(model, torch.export.ExportedProgram):
        model = model.run_decompositions({})  # coremltools does not read the training dialect.
    names = [one.name for one in request.inputs] + [None] * len(examples)
    # Left alone, recent targets would take float16, which the PyTorch model that checks the outputs does not.
    inputs = [
        ct.TensorType(name, tuple(one.shape), np.float32 if one.is_floating_point() else np.int32)
        for name, one in zip(names, examples)
    ]
    oldest = request.options["minimum_deployment_target"]
    ct.convert(
        model,
        inputs=inputs or None,
        convert_to="mlprogram",
        compute_precision=ct.precision.FLOAT16 if request.options["precision"] == "fp16" else ct.precision.FLOAT32,
        minimum_deployment_target=getattr(ct.target, oldest),
        skip_model_load=True,
    ).save(request.output)
