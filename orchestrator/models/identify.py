"""What a file is, told from its content. Nothing is unpickled or run."""

from __future__ import annotations

import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.models.protobuf import Malformed, Message

HEAD = 1 << 20
COPY_AGAIN = "Copy or export the model again."


@dataclass(frozen=True)
class Kind:
    """If orch reads such files they have a `suffix`. If not, `fix` says what to do."""

    description: str
    suffix: str = ""
    fix: str = ""


ONNX = Kind("an ONNX model", ".onnx")
PADDLE = Kind("a Paddle model", ".pdmodel")
NB = Kind("a Paddle Lite model", ".nb")
OM = Kind("an Ascend model", ".om")
RKNN = Kind("an RKNN model", ".rknn")
COREML = Kind("a Core ML model", ".mlmodel")
EXPORTED_PROGRAM = Kind("a PyTorch exported program", ".pt2")
TORCHSCRIPT = Kind("a TorchScript model", ".pt")
PICKLED_MODULE = Kind("a pickled PyTorch module", ".pt")
GRAPHDEF = Kind("a TensorFlow GraphDef", ".pb")
TFLITE = Kind("a TFLite model", ".tflite")
KERAS = Kind("a Keras model", ".keras")
HDF5 = Kind("a Keras HDF5 file", ".h5")
ZIP = Kind("a zip archive", ".zip")
GZIP = Kind("a gzip archive", ".tar.gz")

_GIVE_CODE = "Write a function that builds the model and loads these weights, and give orch file.py:function."
STATE_DICT = Kind("a PyTorch state dict or checkpoint: weights without their model", fix=_GIVE_CODE)
SAFETENSORS = Kind("a safetensors file: weights without their model", fix=_GIVE_CODE)
PICKLE = Kind(
    "a Python pickle, such as Paddle's training weights",
    fix="Export an inference model from it, with paddle.jit.save or as ONNX.",
)
COMPILED = Kind("an AOTInductor package, which holds machine code", fix="Save the model with torch.export.save.")
LFS_POINTER = Kind("a Git LFS pointer, not the model itself", fix="Run `git lfs pull` in its repository.")
WEB_PAGE = Kind("a web page", fix="Download the model again, from its raw or download link.")
NUMPY = Kind("a NumPy array", fix="Give it as an input's 'data', and name the model instead.")
CUT_ZIP = Kind("a zip archive (PyTorch and Keras save models as such) that is cut short or damaged", fix=COPY_AGAIN)
PADDLE_JSON = Kind(
    "a model in Paddle 3's JSON format, which Paddle Lite cannot load",
    fix="Export it again with FLAGS_enable_pir_api=0 set, which writes a .pdmodel file.",
)
CAFFE2 = Kind(
    "half of a Caffe2 model (init_net.pb and predict_net.pb), and PyTorch no longer has Caffe2",
    fix="Give orch the PyTorch model that it came from, or an ONNX export of it.",
)

_STARTS = {
    b"version https://git-lfs": LFS_POINTER,
    b"\x89HDF\r\n": HDF5,
    b"\x1f\x8b": GZIP,
    b"\x93NUMPY": NUMPY,
    b"IMOD": OM,
    b"RKNN\0\0\0\0": RKNN,
}
_OLD_TORCH = b"\x8a\nl\xfc\x9cF\xf9 j\xa8P\x19"  # the number that torch.save began with before it wrote zips


def identify(path: Path) -> Kind | None:
    with path.open("rb") as file:
        head = file.read(HEAD)
    if kind := next((kind for start, kind in _STARTS.items() if head.startswith(start)), None):
        return kind
    if head.startswith(b"PK\x03\x04"):
        return _in_zip(path)
    if head[4:8] == b"TFL3":
        return TFLITE
    if head[4:10] == b'\0\0\0\0{"':
        return SAFETENSORS
    if head[:2] in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"):
        return _torch_pickle(head) if _OLD_TORCH in head[:32] else PICKLE
    if head[:2] in (b"\x01\0", b"\x02\0") and 0 < int.from_bytes(head[18:26], "little") < path.stat().st_size:
        return NB
    text = head[:4096].lstrip().lower()
    if text.startswith((b"<!doctype html", b"<html")):
        return WEB_PAGE
    if text.startswith(b"{") and (b'"base_code"' in text or b'"pir"' in text):
        return PADDLE_JSON
    with suppress(Malformed):
        return _in_protobuf(Message.from_file(path))
    return None


def _in_zip(path: Path) -> Kind:
    try:
        with zipfile.ZipFile(path) as archive:
            # PyTorch puts everything in one folder, named after the file.
            names = {name.partition("/")[2] or name: name for name in archive.namelist()}
            if any(name.startswith("data/aotinductor/") for name in names):
                return COMPILED
            if "archive_format" in names or "serialized_exported_program.json" in names:
                return EXPORTED_PROGRAM
            if "constants.pkl" in names:
                return TORCHSCRIPT
            if "data.pkl" in names:
                return _torch_pickle(archive.open(names["data.pkl"]).read(HEAD))
            return KERAS if {"config.json", "metadata.json"} <= set(archive.namelist()) else ZIP
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        return CUT_ZIP


def _torch_pickle(pickle: bytes) -> Kind:
    """Every nn.Module has this attribute."""
    return PICKLED_MODULE if b"_forward_hooks" in pickle else STATE_DICT


def _in_protobuf(root: Message) -> Kind | None:
    """These formats have no signature, so each is known by the types of its first fields."""
    with suppress(Malformed):
        if root.has(1) and root.message(7).has(12):  # an IR version, and a graph with outputs
            return ONNX
    with suppress(Malformed):
        if root.message(1).message(4).text(3).isidentifier():  # a block with an operator
            return PADDLE
    with suppress(Malformed):
        if root.message(1).text(1) and root.message(1).text(2).isidentifier():  # a node with a name and an operator
            return GRAPHDEF
    return CAFFE2 if root.message(2).text(4).isidentifier() else None  # an operator with a type
