"""PyTorch's models. Only PyTorch can read them, so orch notes just their kind and their files."""

from __future__ import annotations

import zipfile
from pathlib import Path

from orchestrator.models.model import Model
from orchestrator.models.reading.formats import Format, ModelFile, Reader
from orchestrator.models.reading.identify import HEAD, Content, Kind
from orchestrator.models.reading.scripts import script_files
from orchestrator.models.toolchains.tools import Tool

EXPORTED_PROGRAM = Kind("a PyTorch exported program", ".pt2")
TORCHSCRIPT = Kind("a TorchScript model", ".pt")
PICKLED_MODULE = Kind("a pickled PyTorch module", ".pt")
_GIVE_CODE = "Write a function that builds the model and loads these weights, and give orch file.py:function."
STATE_DICT = Kind("a PyTorch state dict or checkpoint: weights without their model", fix=_GIVE_CODE)
SAFETENSORS = Kind("a safetensors file: weights without their model", fix=_GIVE_CODE)
COMPILED = Kind("an AOTInductor package, which holds machine code", fix="Save the model with torch.export.save.")
CAFFE2 = Kind(
    "half of a Caffe2 model (init_net.pb and predict_net.pb), and PyTorch no longer has Caffe2",
    fix="Give orch the PyTorch model that it came from, or an ONNX export of it.",
    is_part=True,
)

_NAMES: dict[Kind | None, str] = {
    EXPORTED_PROGRAM: "exported program",
    TORCHSCRIPT: "TorchScript",
    PICKLED_MODULE: "pickle",
}
# torch.save began its files with this number before it wrote zips.
_OLD_TORCH = b"\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19"


def _identify(content: Content) -> Kind | None:
    if content.is_zip:
        return _in_zip(content)
    if content.head[4:10] == b'\0\0\0\0{"':
        return SAFETENSORS
    if content.is_pickle:
        return _in_pickle(content.head) if _OLD_TORCH in content.head[:32] else None
    # Caffe2's files have no signature, so one is known by its first operator's type.
    return CAFFE2 if content.protobuf.message(2).text(4).isidentifier() else None


def _in_zip(content: Content) -> Kind | None:
    # PyTorch puts everything in one folder, named after the file.
    names = {name.partition("/")[2] or name: name for name in content.zip_names}
    if any(name.startswith("data/aotinductor/") for name in names):
        return COMPILED
    if "archive_format" in names or "serialized_exported_program.json" in names:
        return EXPORTED_PROGRAM
    if "constants.pkl" in names:
        return TORCHSCRIPT
    if "data.pkl" not in names:
        return None
    with zipfile.ZipFile(content.path) as archive:
        return _in_pickle(archive.open(names["data.pkl"]).read(HEAD))


def _in_pickle(pickle: bytes) -> Kind:
    """Every nn.Module has this attribute, and a state dict does not."""
    return PICKLED_MODULE if b"_forward_hooks" in pickle else STATE_DICT


def read_file(file: ModelFile) -> Model:
    # A pickle only names its classes, whose code is imported from beside it.
    code = sorted(file.path.parent.glob("*.py")) if file.kind == PICKLED_MODULE else []
    files = {path.name: path for path in [file.path, *code] if path.is_file()}
    details = {"kind": _NAMES[file.kind]}
    return Model("torch", file.path, files, details=details, needs_given_shapes=file.kind != EXPORTED_PROGRAM)


def read_script(path: Path, function: str) -> Model:
    files = {f"{index}-{file.name}": file for index, file in enumerate(script_files(path))}
    return Model("torch", path, files, details={"kind": "function", "function": function})


FORMAT = Format(
    "torch",
    runtime="onnxruntime",
    readers=[
        Reader("a PyTorch model", read_file, (".pt", ".pth", ".pt2", ".ts", ".torchscript"), kinds=(*_NAMES,), rank=2)
    ],
    identify=_identify,
    references=[Tool("torch", "orchestrator.backends.torch.workers.framework:run", ("torch",))],
    read_function=read_script,
    stray_suffixes=(".safetensors", ".pb"),
)
