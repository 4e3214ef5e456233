"""The host's part of the `rknn` step: which toolkit to call, what to feed the result, and what to tell the user."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from orchestrator.hostcache import cached, key_of
from orchestrator.lazy import np
from orchestrator.models.inputs import Input
from orchestrator.models.model import Model
from orchestrator.models.tools import Tool
from orchestrator.spec.rknn import TOOLKIT_1, TOOLKIT_2
from orchestrator.spec.steps import Rknn, StepOptions

TOOL = Tool(TOOLKIT_2.toolchain, "rknn_build:with_toolkit_2", ("rknn-toolkit2",))
_OLD_TOOL = Tool(TOOLKIT_1.toolchain, "rknn_build:with_toolkit_1", ("rknn-toolkit",))


def other_tool(options: StepOptions) -> Tool | None:
    assert isinstance(options, Rknn)
    return _OLD_TOOL if options.target in TOOLKIT_1.chips else None


def npu_input(one: Input, options: StepOptions) -> Input:
    from orchestrator.models.workers.rknn_inputs import for_npu  # which imports numpy

    settings = options.model_dump(include={"mean", "scale", "rknn_batch_size"})
    array = for_npu(one.array(), settings)

    def write(folder: Path) -> None:
        np.save(folder / "input.npy", array)

    file = cached("inputs", key_of(one.key, "rknn", settings), write) / "input.npy"
    return replace(one, dtype=array.dtype.name, shape=array.shape, data=file)


def review(built: Model, options: StepOptions) -> list[str]:
    assert isinstance(options, Rknn)
    notes = [
        f"{name} has no effect, because quantization is off: floats become float16"
        for name in ("quantized_dtype", "quantized_algorithm")
        if getattr(options, name) and not options.quantizes
    ]
    if on_cpu := built.details.get("layers_by_place", {}).get("CPU"):
        notes.append(f"these layers run on the CPU: {', '.join(f'{name} ({n})' for name, n in on_cpu.items())}")
    if layers := built.details.get("layer_accuracy"):
        worst = sorted(layers, key=lambda layer: layer["own_cosine"])[:3]
        listed = ", ".join(f"{one['operator']} {one['name']} {one['own_cosine']:.5f}" for one in worst)
        notes.append(f"the layers with the lowest cosine of their own: {listed}")
    return notes
