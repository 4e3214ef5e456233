"""`.tflite` files, read in place. The numbers of the fields are those of LiteRT's `schema.fbs`."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from orchestrator.backends.tensorflow.tflite_operators import OPERATORS
from orchestrator.errors import InputError, suggest
from orchestrator.models.model import Model, TensorInfo
from orchestrator.models.reading.flatbuffer import Table
from orchestrator.models.reading.formats import Format, Reader, element_count
from orchestrator.models.reading.identify import Kind
from orchestrator.models.reading.protobuf import Malformed, mapped
from orchestrator.models.toolchains.tools import Tool

T = TypeVar("T")

TFLITE = Kind("a TFLite model", ".tflite")

_TYPES = [
    "float32", "float16", "int32", "uint8", "int64", "string", "bool", "int16", "complex64", "int8", "float64",
    "complex128", "uint64", "resource", "variant", "uint32", "uint16", "int4", "bfloat16", "int2", "uint4",
    "float8_e4m3fn", "float8_e5m2",
]  # fmt: skip


@dataclass(frozen=True)
class End:
    """An input or output. A quantized one stands for `scale * (value - zero_point)`."""

    info: TensorInfo
    tensor_name: str  # A signature has other names for its tensors.
    scale: float | None
    zero_point: int
    slot: int  # This is its place among the graph's tensors.
    stored_shape: tuple[int, ...]  # It has this shape until it is resized.


class TfliteFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._root = Table(mapped(path))
        self._graphs = self._root.tables(2)
        self.signatures = {table.text(2): table for table in self._root.tables(7)}

    @property
    def first_signature(self) -> str | None:
        """The signature of the graph that runs when none is named."""
        return next((name for name in self.signatures if self.graph_of(name) == 0), None)

    def graph_of(self, signature: str | None) -> int:
        """Without a signature, LiteRT runs the first graph."""
        if signature is None:
            return 0
        if signature not in self.signatures:
            fix = suggest(signature, self.signatures) if self.signatures else "It has none, so remove 'signature'."
            raise InputError(f"{self.path.name} has no signature '{signature}'", fix)
        return self.signatures[signature].integer(4, "I")

    def ends(self, signature: str | None) -> tuple[list[End], list[End]]:
        """The inputs and the outputs, in the graph's order."""
        graph = _at(self._graphs, self.graph_of(signature))
        tensors = graph.tables(0)
        sides = []
        for side in (0, 1):
            entries = [] if signature is None else self.signatures[signature].tables(side)
            names = {entry.integer(1, "I"): entry.text(0) for entry in entries}
            sides.append([_end(tensors, index, names.get(index)) for index in graph.numbers(1 + side, "i")])
        return sides[0], sides[1]

    def model(self, signature: str | None = None) -> Model:
        inputs, outputs = self.ends(signature)
        tensors = [tensor for graph in self._graphs for tensor in graph.tables(0)]
        filled = [self._holds_data(buffer) for buffer in self._root.tables(4)]
        weights = [tensor for tensor in tensors if (index := tensor.integer(2, "I")) and _at(filled, index)]
        operators = self._operators()
        details = {
            "kind": "TFLite",
            "signature": signature,
            "signatures": list(self.signatures),
            "precision": "fp16" if any(_dtype(tensor) == "float16" for tensor in weights) else None,
            "stateful": "VAR_HANDLE" in operators or any(tensor.integer(5, "B") for tensor in tensors),
            "quantization": {
                end.info.name: f"scale {end.scale:g}, zero {end.zero_point}" for end in inputs + outputs if end.scale
            },
        }
        return Model(
            "tflite",
            self.path,
            {self.path.name: self.path},
            inputs=[end.info for end in inputs],
            outputs=[end.info for end in outputs],
            operators=operators,
            parameters=sum(element_count(tensor.numbers(0, "i")) for tensor in weights),
            quantized=any(_quantization(tensor)[0] for tensor in tensors),
            details={name: value for name, value in details.items() if value},
        )

    def _operators(self) -> Counter[str]:
        names = []
        for code in self._root.tables(1):
            number = max(code.integer(0, "b"), code.integer(3))  # The first field ran out of room at 127.
            names.append(code.text(1) or OPERATORS.get(number, f"BUILTIN_{number}"))
        return Counter(_at(names, node.integer(0, "I")) for graph in self._graphs for node in graph.tables(3))

    def _holds_data(self, buffer: Table) -> bool:
        """A model of over 2 GB keeps its weights after the flatbuffer."""
        offset, size = buffer.integer(1, "Q"), buffer.integer(2, "Q")
        if size and offset + size > self.path.stat().st_size:
            raise Malformed("it is cut short or damaged")
        return bool(size or buffer.byte_count(0))


def _at(items: Sequence[T], index: int) -> T:
    if not 0 <= index < len(items):
        raise Malformed("it is cut short or damaged")
    return items[index]


def _dtype(tensor: Table) -> str:
    number = tensor.integer(1, "B")
    return _TYPES[number] if number < len(_TYPES) else f"type {number}"


def _quantization(tensor: Table) -> tuple[float | None, int]:
    table = tensor.table(4)
    scales = table.numbers(2, "f") if table and "int" in _dtype(tensor) else []
    if not table or not scales or not 0 < scales[0] < math.inf:
        return None, 0
    return scales[0], next(iter(table.longs(3)), 0)


def _end(tensors: Sequence[Table], slot: int, name: str | None) -> End:
    tensor = _at(tensors, slot)
    sizes = tensor.numbers(7, "i") or tensor.numbers(0, "i")  # Only the first marks the dynamic dimensions.
    element_count(sizes)
    shape = tuple(size if size >= 0 else None for size in sizes)
    info = TensorInfo(name or tensor.text(3), _dtype(tensor), shape)
    return End(info, tensor.text(3), *_quantization(tensor), slot, tuple(tensor.numbers(0, "i")))


FORMAT = Format(
    "tflite",
    runtime="litert",
    former_runtime="onnxruntime",
    readers=[
        Reader("a TFLite model", lambda file: TfliteFile(file.path).model(), (".tflite",), kinds=(TFLITE,), rank=2)
    ],
    identify=lambda content: TFLITE if content.head[4:8] == b"TFL3" else None,
    file_name="model.tflite",
    references=[
        Tool("litert", "orchestrator.backends.tensorflow.workers.lite:run", ("ai-edge-litert",)),
        Tool("tensorflow", "orchestrator.backends.tensorflow.workers.framework:run", ("tensorflow",)),
    ],
)
