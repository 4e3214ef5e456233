"""`.ort` files, as the real ONNX Runtime writes them."""

import contextlib
import random

import numpy as np
import pytest
from onnx import TensorProto, helper, load

from orchestrator.errors import InputError
from orchestrator.models.reading.opening import open_model
from tests.backends.onnx.support import as_ort
from tests.support import doubling_model, output_of, save_onnx


@pytest.fixture
def source(project):
    nodes = [
        helper.make_node("Mul", ["x", "w"], ["scores"]),
        helper.make_node("TopK", ["scores", "k"], ["best", "where"]),
        helper.make_node("Add", ["where", "offset"], ["classes"]),
    ]
    inputs = {"x": ("FLOAT", ["batch", 4]), "offset": ("INT64", [])}
    outputs = {"scores": ("FLOAT", ["batch", 4]), "classes": ("INT64", ["batch", 2])}
    return save_onnx(project.folder / "m.onnx", nodes, inputs, outputs, {"w": np.ones(4, "f") * 3, "k": [2]})


def test_it_reads_as_the_onnx_model_that_it_was_made_from(source):
    ort, onnx = open_model(as_ort(source)), open_model(source)
    assert (ort.format, ort.selections, ort.details["opsets"]["ai.onnx"]) == ("ort", (1,), 13)
    for field in ("inputs", "outputs", "operators", "parameters", "quantized"):
        assert getattr(ort, field) == getattr(onnx, field)


def test_a_folder_with_both_gives_the_onnx_model(source):
    as_ort(source)
    assert open_model(source.parent).format == "onnx"
    source.unlink()
    assert open_model(source.parent).format == "ort"


def test_a_misnamed_file_is_recognised(source):
    with pytest.raises(InputError, match="it is an ONNX Runtime model") as caught:
        open_model(as_ort(source).rename(source))
    assert caught.value.fix == "Rename it to end in .ort."


def test_a_weight_of_countless_dimensions_is_refused(project):
    add = helper.make_node("Add", ["x", "w"], ["y"])
    path = save_onnx(project.folder / "m.onnx", [add], {"x": ("FLOAT", [1])}, {"y": ("FLOAT", None)})
    model = load(path)
    model.graph.initializer.append(helper.make_tensor("w", TensorProto.FLOAT, [1] * 100, [1]))
    path.write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="100 dimensions"):
        open_model(as_ort(path))


def test_a_damaged_file_is_read_or_refused_without_a_crash(project, source):
    whole, draw = as_ort(source).read_bytes(), random.Random(0)
    with pytest.raises(InputError, match="cut short"):
        open_model(project.write("cut.ort", whole[: len(whole) // 2]))
    for number in range(200):
        data = bytearray(whole)
        for position in draw.sample(range(8, len(data)), 10):
            data[position] = draw.randrange(256)
        with contextlib.suppress(InputError):
            assert open_model(project.write(f"{number}.ort", bytes(data))).format == "ort"


@pytest.mark.slow
def test_a_job_runs_it_and_checks_it_against_its_source(project):
    source = doubling_model(project.folder / "m.onnx", ("batch", 4))
    job = {"model": as_ort(source).rename(project.folder / "my net.ORT"), "launches": 1, "repeats": 3}
    job["inputs"] = [{"data": project.write("x.txt", "1 2 3 4")}]
    for result in project.run({"alone": job, "compared": job | {"check": {"reference": source}}}):
        assert (result.runtime, result.status, result.verdict.accuracy) == ("onnxruntime", "ok", "match"), result.error
        assert output_of(result).tolist() == [[2, 4, 6, 8]]
