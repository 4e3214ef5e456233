"""Reads a Core ML `.mlpackage` folder or `.mlmodel` file. The numbers are the fields of Apple's Model.proto."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

from orchestrator.models.model import Model, TensorInfo
from orchestrator.models.reading.formats import Format, Reader
from orchestrator.models.reading.protobuf import Malformed, Message

_VERSION = 1
_DESCRIPTION = 2
_PROGRAM = 502
_INPUTS, _OUTPUTS = 1, 10
_ARRAY = 5
_OTHER_FEATURES = {1: "int64", 2: "float64", 3: "string", 4: "Core ML image"}
_ARRAY_DTYPES = {65552: "float16", 65568: "float32", 65600: "float64", 131080: "int8", 131104: "int32"}
_PROGRAM_FLOAT16 = 10


def read_coreml(path: Path) -> Model:
    files = {path.name: path}
    if path.is_dir():
        files = {file.relative_to(path).as_posix(): file for file in sorted(path.rglob("*")) if file.is_file()}
    specs = [file for file in files.values() if file.suffix.lower() == ".mlmodel"]
    if not specs or (path.is_dir() and "Manifest.json" not in files):
        raise Malformed("it lacks Manifest.json or its .mlmodel")
    root = Message.from_file(specs[0])
    inputs, outputs = (list(map(_feature, root.message(_DESCRIPTION).messages(end))) for end in (_INPUTS, _OUTPUTS))
    if not outputs:
        raise Malformed("it declares no outputs")
    operations = _operations(root)
    operators = Counter(name for one in operations if (name := one.text(1)) != "const")
    details: dict[str, object] = {"specification_version": root.integer(_VERSION)}
    # A model that is not a program leaves its precision to Core ML.
    if not operations or any(one.message(3, 2, 1).integer(1) == _PROGRAM_FLOAT16 for one in operations):
        details["precision"] = "fp16"
    quantized = any(name.startswith(("constexpr_", "quantize")) for name in operators) if operations else None
    return Model("coreml", path, files, inputs, outputs, operators, quantized=quantized, details=details)


def _feature(feature: Message) -> TensorInfo:
    name, kind = feature.text(1), feature.message(3)
    if not kind.has(_ARRAY):
        return TensorInfo(
            name, next((word for field, word in _OTHER_FEATURES.items() if kind.has(field)), "collection")
        )
    array = kind.message(_ARRAY)
    return TensorInfo(name, _ARRAY_DTYPES.get(array.integer(2)), tuple(array.integers(1)) or None)


def _operations(root: Message) -> list[Message]:
    """A program maps names to functions, and a function maps opsets to blocks."""
    functions = [entry.message(2) for entry in root.message(_PROGRAM).messages(2)]
    blocks = [entry.message(2) for function in functions for entry in function.messages(3)]
    return [operation for block in blocks for operation in block.messages(3)]


_READER = Reader("a Core ML model", lambda file: read_coreml(file.path), (".mlpackage", ".mlmodel"), reads_folders=True)
FORMAT = Format("coreml", runtime="coreml", readers=[_READER], file_name="model.mlpackage")
