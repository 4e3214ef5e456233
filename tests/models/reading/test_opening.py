"""Reading each format, and saying what a file is when it is not a usable model."""

import io
import os
import pickle
import shutil
import tarfile
import zipfile

import pytest

from orchestrator.backends.paddle.formats.nb import Kernel, nb_kernels
from orchestrator.errors import InputError
from orchestrator.models.reading.opening import open_model
from tests.models.samples import PADDLE
from tests.support import doubling_model

PROGRAM, PARAMS = ((PADDLE / f"models/tiny/inference{suffix}").read_bytes() for suffix in (".pdmodel", ".pdiparams"))
NB = (PADDLE / "nb/tiny.nb").read_bytes()
CAFFE2 = b"\x0a\x03net\x12\x0c\x0a\x01x\x12\x01y\x22\x04Relu"


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(members, kind=tarfile.REGTYPE):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.type, member.linkname = len(content), kind, "elsewhere"
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


@pytest.mark.parametrize(
    ("model", "params", "named"),
    [
        ("m.pdmodel", "m.pdiparams", "."),
        ("m.pdmodel", "m.pdiparams", "m.pdiparams"),
        ("model", "params", "."),
        ("__model__", "__params__", "__model__"),
    ],
)
def test_a_combined_paddle_model_is_found_from_any_of_its_paths(project, model, params, named):
    files = {model: project.write(model, PROGRAM), params: project.write(params, PARAMS)}
    opened = open_model(project.folder / named)
    assert (opened.format, opened.details["layout"]) == ("paddle", "combined")
    assert list(opened.files.items()) == list(files.items())


def test_weights_may_be_named_apart(project):
    weights = project.write("elsewhere/w.bin", PARAMS)
    assert list(open_model(project.write("graph", PROGRAM), weights).files.values())[1] == weights


def test_an_uncombined_model_has_only_the_files_that_it_needs(tmp_path):
    folder = shutil.copytree(PADDLE / "models/tiny_dir", tmp_path / "m")
    (folder / "README").touch()
    opened = open_model(folder)
    assert list(opened.files) == ["__model__", "conv2d_0.b_0", "conv2d_0.w_0", "linear_0.b_0", "linear_0.w_0"]
    assert (opened.parameters, opened.operators["conv2d"], opened.quantized) == (260, 1, False)
    (folder / "linear_0.b_0").unlink()
    with pytest.raises(InputError, match=r"needs the weight file linear_0\.b_0"):
        open_model(folder)


@pytest.mark.parametrize("path", ["models/ints", "nb/ints.nb"])
def test_inputs_and_outputs_come_in_the_order_of_feeds_and_fetches(path):
    opened = open_model(PADDLE / path)
    assert [(one.name, one.dtype) for one in opened.inputs] == [("x", "float32"), ("i", "int64"), ("j", "int32")]
    assert [(one.dtype, one.shape) for one in opened.outputs] == [("float32", (1, 4)), ("int64", (1,))]


def test_kernels_are_read_from_the_topology_alone(project):
    data = (PADDLE / "nb/conv_ascend.nb").read_bytes()
    end = 26 + int.from_bytes(data[18:26], "little")
    assert nb_kernels(project.write("head.nb", data[:end])) == [Kernel("subgraph", "nnadapter")]
    with pytest.raises(InputError, match="cut short"):
        nb_kernels(project.write("less.nb", data[: end - 1]))
    assert open_model(PADDLE / "nb/tiny_v213_arm.nb").details == {"version": "v2.13-rc", "targets": ["arm", "host"]}


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_a_model_is_found_inside_an_archive(project, pack):
    members = {"v1/net/m.pdmodel": PROGRAM, "v1/net/m.pdiparams": PARAMS, "v1/README": b"", "__MACOSX/._v1": b""}
    opened = open_model(project.write("m.zip" if pack is zipped else "m.tar.gz", pack(members)))
    assert [file.read_bytes() for file in opened.files.values()] == [PROGRAM, PARAMS]


BAD_FILES = {
    "empty": ({"m.onnx": b""}, "is empty"),
    "lfs": ({"m.onnx": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n"}, "git lfs pull"),
    "lfs weights": ({"m.pdmodel": PROGRAM, "m.pdiparams": b"version https://git-lfs"}, "git lfs pull"),
    "web page": ({"m.nb": b"\n<!DOCTYPE html><html>"}, "is a web page"),
    "nb as onnx": ({"m.onnx": NB}, "it is a Paddle Lite model.*end in .nb"),
    "paddle as nb": ({"m.nb": PROGRAM}, "it is a Paddle model.*end in .pdmodel"),
    "tflite as pb": ({"m.pb": b"\x1c\0\0\0TFL3" + bytes(20)}, "it is a TFLite model"),
    "cut program": ({"m.pdmodel": PROGRAM[:900], "m.pdiparams": PARAMS}, "cut short"),
    "cut weights": ({"m.pdmodel": PROGRAM, "m.pdiparams": PARAMS[:-1]}, "does not hold all"),
    "other weights": ({"m.pdmodel": PROGRAM, "m.pdiparams": PARAMS * 2}, "more weights"),
    "no weights": ({"m.pdmodel": PROGRAM}, "m.pdiparams, which is missing"),
    "no program": ({"m.pdiparams": PARAMS}, "m.pdmodel is missing"),
    "cut nb": ({"m.nb": NB[:-1]}, "cut short"),
    "old nb": ({"m.nb": b"\0" + NB[1:]}, "before 2.7"),
    "paddle 3": ({"m.pdiparams": PARAMS, "m.json": b'{"base_code":{"magic":"pir"}}'}, "FLAGS_enable_pir_api=0"),
    "caffe2": ({"predict_net.pb": CAFFE2, "init_net.pb": CAFFE2}, "Caffe2"),
    "state dict": ({"m.pth": zipped({"m/data.pkl": pickle.dumps({"w": 1})})}, "state dict.*file.py:function"),
    "cut torch": ({"m.pt": zipped({"m/data.pkl": b"x"})[:40]}, "cut short"),
    "safetensors": ({"m.safetensors": b'\x08\0\0\0\0\0\0\0{"w":{}}'}, "weights without their model"),
    "bare checkpoint": ({"ckpt.index": b"index"}, "no ckpt.meta"),
    "script": ({"net.py": b"pass"}, "net.py:FUNCTION"),
    "escaping archive": ({"m.tgz": tarred({"../m.onnx": b"x"})}, "leaves its folder"),
    "linking archive": ({"m.tgz": tarred({"m.onnx": b""}, tarfile.SYMTYPE)}, "holds a link"),
    "cut archive": ({"m.tgz": tarred({"m.nb": NB})[:500]}, "cannot unpack"),
    "two models": ({"m.zip": zipped({"a.onnx": b"x", "b.onnx": b"x"})}, "2 models: a.onnx, b.onnx"),
}


@pytest.mark.parametrize(("files", "said"), BAD_FILES.values(), ids=BAD_FILES)
def test_an_unusable_file_is_named_for_what_it_is(project, files, said):
    first, *_ = [project.write(name, content) for name, content in files.items()]
    with pytest.raises(InputError, match=f"(?s){said}") as raised:
        open_model(first)
    assert raised.value.fix


def test_a_pipe_is_refused_rather_than_waited_for(tmp_path):
    os.mkfifo(tmp_path / "m.onnx")
    with pytest.raises(InputError, match="not a plain file"):
        open_model(tmp_path / "m.onnx")


def test_in_a_folder_a_suffix_in_capitals_counts_last(project):
    doubling_model(project.folder / "OLD.ONNX")
    assert open_model(project.folder).path.name == "OLD.ONNX"
    doubling_model(project.folder / "net.onnx")
    assert open_model(project.folder).path.name == "net.onnx"
