"""ONNX's own files of one tensor, such as the model zoo's `input_0.pb`."""

from __future__ import annotations

from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.lazy import Array


def read_tensor(path: Path) -> tuple[str, Array]:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    try:
        tensor = onnx.load_tensor_from_string(path.read_bytes())
        if not tensor.data_type or tensor.data_location == tensor.EXTERNAL:
            raise ValueError("it holds no values")
        array = onnx.numpy_helper.to_array(tensor)
    except (DecodeError, ValueError, TypeError, KeyError) as error:
        fix = "Save one plain tensor with onnx.save_tensor, or with numpy.save."
        raise InputError(f"{path} is not an ONNX tensor: {error}", fix) from error
    return str(tensor.name), array.astype(str) if array.dtype == object else array
