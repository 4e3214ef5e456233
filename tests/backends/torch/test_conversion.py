"""PyTorch's exporter, for real."""

import zipfile

import pytest

from tests.models.samples import TORCH_CNN, assert_gives_the_saved_scores, build, saved_by

pytestmark = pytest.mark.toolchain

SAVE_TORCH = """
model, image = cnn(), torch.rand(1, 3, 16, 16)
torch.export.save(torch.export.export(model, (image,)), "cnn.pt2")
torch.jit.trace(model, image).save("traced.pt")
torch.save(model, "whole.pth")
torch.save(model.state_dict(), "weights.pth")
torch.save(model.state_dict(), "old.pth", _use_new_zipfile_serialization=False)
import numpy
numpy.save("image.npy", image.numpy())
numpy.save("scores.npy", model(image).detach().numpy())
"""
TWO_INPUTS = """
import torch

class Lookup(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(5, 4)

    def forward(self, ids, offset):
        return self.table(ids) + offset, offset * 2

def make():
    return Lookup(), (torch.ones(1, 3, dtype=torch.int64), torch.ones(4))
"""


@pytest.fixture(scope="module")
def torch_files(toolchain, tmp_path_factory):
    return saved_by(toolchain("torch"), TORCH_CNN + SAVE_TORCH, tmp_path_factory.mktemp("torch"))


@pytest.mark.parametrize(
    ("file", "options", "inputs"),
    [
        ("cnn.pt2", {}, []),
        ("traced.pt", {"opset": 13}, [{"shape": [1, 3, 16, 16]}]),
        ("whole.pth", {"allow_pickle": True}, [{"data": "image.npy"}]),
    ],
)
def test_a_saved_pytorch_model_becomes_onnx(torch_files, file, options, inputs):
    built = build(torch_files / file, {"torch-to-onnx": options}, inputs=inputs)
    assert_gives_the_saved_scores(built, torch_files)
    assert built.result.model.details["opsets"]["ai.onnx"] == options.get("opset", 18)


def test_a_function_is_exported_with_its_names_and_dynamic_axes(toolchain, project):
    toolchain("torch")
    options = {"input_names": "words,shift", "output_names": "sum,twice", "dynamic_axes": {"words": [0, 1]}}
    built = build(project.write("net.py", TWO_INPUTS).with_name("net.py:make"), {"torch-to-onnx": options},
                  inputs=[{"shape": [2, 7]}])  # fmt: skip
    model = built.result.model
    assert [(one.name, one.dtype, one.shape) for one in model.inputs] == [
        ("words", "int64", ("batch", "words_1")),
        ("shift", "float32", (4,)),
    ]
    assert [one.name for one in model.outputs] == ["sum", "twice"]
    assert built.steps[0].max_error == 0


@pytest.mark.parametrize(
    ("file", "said"), [("weights.pth", "state dict"), ("old.pth", "state dict"), ("whole.pth", "allow_pickle")]
)
def test_what_torch_save_writes_is_refused(torch_files, project, file, said):
    done = project.orch("model", "convert", torch_files / file, "--shape", "1,3,16,16", "--output", "out.onnx")
    assert (done.returncode, said in done.stderr) == (2, True), done.stderr


def test_a_pickle_inside_an_exported_program_does_not_run(torch_files, project):
    marker = project.folder / "ran"
    with zipfile.ZipFile(torch_files / "cnn.pt2") as good, zipfile.ZipFile(project.folder / "bad.pt2", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, f"cos\nmkdir\n(V{marker}\ntR." if "sample_inputs" in name else good.read(name))
    done = project.orch("model", "convert", "bad.pt2", "--output", "out.onnx")
    assert (done.returncode, marker.exists()) == (2, False), done.stderr
    assert "would unpickle os.mkdir" in done.stderr
