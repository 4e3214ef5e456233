"""A Paddle program's operators and variables, which source models store as protobuf and `.nb` files as flatbuffers."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.models.model import Model, TensorInfo
from orchestrator.models.reading.formats import element_count
from orchestrator.models.reading.protobuf import Malformed

DENSE_TENSOR = 7
DTYPES = {
    0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64", 20: "uint8", 21: "int8",
    22: "bfloat16", 23: "complex64", 24: "complex128",
}  # fmt: skip

_ENDS = ("feed", "fetch")
_QUANTIZED_ATTRIBUTES = {"quantization_type", "enable_int8", "quantize_weight_bits"}


@dataclass(frozen=True)
class Operator:
    type: str
    inputs: list[str]
    outputs: list[str]
    attributes: frozenset[str]
    column: int  # For a feed or a fetch, this says which input or output it is.
    kernel: str = ""  # A `.nb` file gives it as operator/alias/target/precision/layout.

    @property
    def computes(self) -> bool:
        return self.type not in _ENDS


@dataclass(frozen=True)
class Program:
    blocks: list[list[Operator]]
    tensors: dict[str, TensorInfo]
    weights: list[str]

    def model(self, format: str, files: list[Path], folder: Path, **details: Any) -> Model:
        inputs, outputs = self._ends("feed"), self._ends("fetch")
        if not outputs:
            raise Malformed("it has no outputs, so it was not saved for inference")
        operators = [operator for block in self.blocks for operator in block if operator.computes]
        shapes = [self.tensors[name].shape or () for name in self.weights]
        return Model(
            format=format,
            path=files[0],
            files={
                file.relative_to(folder).as_posix() if folder in file.parents else file.name: file for file in files
            },
            inputs=inputs,
            outputs=outputs,
            operators=Counter(operator.type for operator in operators),
            parameters=sum(element_count([size for size in shape if isinstance(size, int)]) for shape in shapes),
            quantized=any("quantize" in one.type or one.attributes & _QUANTIZED_ATTRIBUTES for one in operators),
            details=details,
        )

    def _ends(self, kind: str) -> list[TensorInfo]:
        ends = sorted((one for block in self.blocks[:1] for one in block if one.type == kind), key=lambda e: e.column)
        names = [name for end in ends for name in (end.outputs if kind == "feed" else end.inputs)]
        return [self.tensors.get(name, TensorInfo(name)) for name in names]


def dimensions(sizes: list[int]) -> tuple[int | None, ...]:
    return tuple(None if size < 0 else size for size in sizes)
