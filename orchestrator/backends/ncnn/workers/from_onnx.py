"""ONNX to ncnn, with the pnnx program."""

from __future__ import annotations

import importlib.util
import re
import shutil
import subprocess
from pathlib import Path

import ncnn
import onnx

from orchestrator.backends.ncnn.workers.graph import SIZE_KEYS, read_graph
from orchestrator.backends.ncnn.workers.run import WITHOUT_THEM, require_layers
from orchestrator.backends.onnx.workers.graphs import load, with_fixed_shapes
from orchestrator.plugin.worker import Refusal, Report, Request, Tensor

_TYPES = {
    "float16": "f16",
    "float32": "f32",
    "float64": "f64",
    "bool": "bool",
    "uint8": "u8",
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
}
_NO_BATCH = 233  # This is pnnx's word for a tensor that has no batch axis.
# Only the example script that pnnx writes says which axis of each input and output it took for the batch.
_BATCH_AXIS = re.compile(r"\b((?:in|out)\d+)\.numpy\((?:\), )?batch_index=(\d+)")


def convert(request: Request) -> Report:
    work = request.folder / "work"  # pnnx writes several files beside its input, named after it.
    work.mkdir()
    _write_whole(request, work / "net.onnx")
    shapes = ",".join(map(_described, request.inputs))
    log = _pnnx(work, "net.onnx", f"inputshape={shapes}", f"fp16={int(request.options['fp16'])}")

    graph = read_graph(work / "net.ncnn.param")
    require_layers([layer.type for layer in graph.layers])
    _require_loadable(work, log)
    found = _BATCH_AXIS.findall((work / "net_ncnn.py").read_text())
    batch_axes = {blob: int(axis) for blob, axis in found if int(axis) != _NO_BATCH}
    text = (work / "net.ncnn.param").read_text()
    for blob, one in zip(graph.inputs, request.inputs):
        text = _declaring(text, blob, [n for axis, n in enumerate(one.shape or [1]) if axis != batch_axes.get(blob)])
    Path(request.output).write_text(text)
    (work / "net.ncnn.bin").rename(Path(request.output).with_suffix(".bin"))
    shutil.rmtree(work)
    renamed = {one.name: blob for blob, one in zip(graph.inputs, request.inputs)}
    return {"renamed": renamed, "details": {"batch_axes": batch_axes}}


def _write_whole(request: Request, path: Path) -> None:
    """pnnx cannot read weights from other files. It says so in its log, and then succeeds with wrong ones."""
    if sum(Path(file).stat().st_size for file in request.files.values()) > onnx.checker.MAXIMUM_PROTOBUF:
        raise Refusal("pnnx cannot read an ONNX model of over 2 GB", "Convert a part of it, with the step 'cut'.")
    onnx.save(with_fixed_shapes(load(request), request), path)


def _described(one: Tensor) -> str:
    if one.dtype not in _TYPES:
        raise Refusal(f"pnnx cannot take '{one.name}' as {one.dtype}", "Export the model with float32 inputs.")
    return f"[{','.join(map(str, one.shape or []))}]{_TYPES[one.dtype]}"


def _pnnx(folder: Path, *arguments: str) -> str:
    # The package is not imported, because that needs torch and its program does not.
    package = importlib.util.find_spec("pnnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'pnnx'", name="pnnx")
    command = [str(Path(package.origin).with_name("pnnx")), *arguments]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    log = done.stdout.decode(errors="replace")
    print(log)
    if done.returncode or not (folder / "net.ncnn.param").exists():
        said = " | ".join(line.strip() for line in log.strip().splitlines()[-2:])[-400:]
        fix = "Try the step 'simplify' first, or export the model with another opset."
        raise Refusal(f"pnnx could not convert the model (status {done.returncode}): {said}", fix)
    return log


def _require_loadable(work: Path, log: str) -> None:
    """An operator that pnnx left unconverted may have the name of one of ncnn's layers, as LSTM does."""
    net = ncnn.Net()
    if net.load_param(str(work / "net.ncnn.param")) or net.load_model(str(work / "net.ncnn.bin")):
        left = ", ".join(sorted(set(re.findall(r"(?m)^ignore (\S+) ", log)))) or "some operators"
        raise Refusal(f"it left {left} in a form that ncnn cannot load", WITHOUT_THEM)


def _declaring(text: str, blob: str, shape: list[int]) -> str:
    """pnnx leaves the shape out. With it, the pair can be run later without being told its inputs."""
    if len(shape) not in SIZE_KEYS:
        raise Refusal(f"input {blob} has {len(shape)} axes besides the batch, and ncnn takes 1 to 4", "Reshape it.")
    sizes = " ".join(f"{key}={size}" for key, size in zip(SIZE_KEYS[len(shape)], shape))
    return re.sub(rf"(?m)^Input .* {blob}$", rf"\g<0> {sizes}", text)
