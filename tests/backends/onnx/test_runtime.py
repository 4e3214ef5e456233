import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

from tests.support import doubling_model, output_of, save_onnx

pytestmark = pytest.mark.slow

QUICK = {"warmup": 1, "repeats": 3, "launches": 1}
CUDA = "CUDAExecutionProvider"


@pytest.fixture
def job(project):
    project.write("x.txt", "1, 2\n3 4")
    return {"model": doubling_model(project.folder / "m.onnx"), "inputs": [{"data": "x.txt"}], **QUICK}


def test_figures_come_from_the_raw_samples_of_every_launch(project, job):
    result = project.ok({**job, "repeats": 50, "launches": 2, "options": {"threads": 1, "inter_op_threads": 2}})
    samples = [launch.samples_ms for launch in result.launches]
    latency = result.latency_ms
    assert np.shape(samples) == (2, 50)
    assert [latency.min, latency.p50, latency.p90, latency.p99, latency.max] == pytest.approx(
        np.percentile(samples, [0, 50, 90, 99, 100])
    )
    assert latency.avg == pytest.approx(np.mean(samples)) == pytest.approx(1000 / result.throughput_per_s)
    assert min(latency.init, latency.first, result.peak_memory_mb) > 0
    (output,) = result.outputs
    assert (output.shape, output.count, output.mean, output.std) == ([1, 4], 4, 5, pytest.approx(5**0.5))
    assert result.verdict.placement == "cpu"


def test_the_agent_runs_on_python_3_7(project, job, openssh, python37):
    result = project.ok({**job, "options": {"profile": True}}, {"old": {**openssh.entry, "python": python37}})
    assert result.versions["python"].startswith("3.7.")
    assert output_of(result).tolist() == [[2, 4, 6, 8]]
    assert [layer.operator for layer in result.profile] == ["Mul"]


def test_several_inputs_of_any_type_and_dynamic_shape(project):
    kinds = ["FLOAT16", "DOUBLE", "INT8", "UINT16", "INT64", "BOOL", "STRING"]
    nodes = [helper.make_node("Identity", [kind], [f"{kind}_out"]) for kind in kinds]
    inputs = {kind: (kind, ["batch", "length"]) for kind in kinds}
    outputs = {f"{kind}_out": value for kind, value in inputs.items()}
    np.save(project.folder / "doubles.npy", np.arange(6).reshape(2, 3))
    given = {
        "DOUBLE": {"data": "doubles.npy"},
        "INT64": {"shape": [1, 2], "data": project.write("big.txt", f"{2**60 + 1} -1")},
        "STRING": {"shape": [1, 2], "data": project.write("words.txt", "one two\n三\n")},
    }
    specs = [{"name": kind, **given.get(kind, {"shape": [1, 5]})} for kind in reversed(kinds)]
    model = save_onnx(project.folder / "m.onnx", nodes, inputs, outputs)
    result = project.ok({"model": model, "inputs": specs, **QUICK})
    dtypes = ["float16", "float64", "int8", "uint16", "int64", "bool", "string"]
    assert [output.dtype for output in result.outputs] == dtypes
    assert output_of(result, 1).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert output_of(result, 4).tolist() == [[2**60 + 1, -1]]
    assert (result.outputs[6].shape, result.outputs[6].mean) == ([1, 2], None)


def test_types_that_numpy_lacks(project):
    nodes = [
        helper.make_node("Identity", ["b"], ["same"]),
        helper.make_node("DequantizeLinear", ["i", "one"], ["wide"]),
        helper.make_node("Cast", ["b"], ["narrow"], to=onnx.TensorProto.FLOAT8E4M3FN),
    ]
    inputs = {"b": ("BFLOAT16", [3]), "i": ("INT4", [3])}
    outputs = {"same": ("BFLOAT16", [3]), "wide": ("FLOAT", [3]), "narrow": ("FLOAT8E4M3FN", [3])}
    model = save_onnx(project.folder / "m.onnx", nodes, inputs, outputs, {"one": np.float32(1)}, opset=21)
    data = [{"data": project.write("b.txt", "1.5 -2 0.1")}, {"data": project.write("i.txt", "-8 7 3")}]
    result = project.ok({"model": model, "inputs": data, **QUICK})
    assert output_of(result, 0).tolist() == [1.5, -2, float(ml_dtypes.bfloat16(0.1))]
    assert output_of(result, 1).tolist() == [-8, 7, 3]
    assert output_of(result, 2).tolist()[:2] == [1.5, -2]


def test_random_inputs_follow_the_seed(project, job):
    seeds = {name: {**job, "inputs": [], "seed": seed} for name, seed in {"a": 1, "b": 1, "c": 2}.items()}
    a, b, c = (output_of(result).tolist() for result in project.run(seeds))
    assert a == b != c


def test_the_optimisation_level_reaches_the_session(project):
    nodes = [helper.make_node("Neg", ["w"], ["minus"]), helper.make_node("Add", ["x", "minus"], ["y"])]
    model = save_onnx(
        project.folder / "m.onnx", nodes, {"x": ("FLOAT", [1])}, {"y": ("FLOAT", [1])}, {"w": np.ones(1, "f")}
    )
    job = {
        "model": model,
        "options": {"profile": True},
        "matrix": {"optimization": ["none", "ORT_ENABLE_ALL"]},
        **QUICK,
    }
    plain, folded = ([layer.operator for layer in result.profile] for result in project.run({"job": job}))
    assert (plain, folded) == (["Neg", "Add"], ["Add"])


def test_io_binding_and_external_data_give_the_same_outputs(project, job):
    external = {"save_as_external_data": True, "location": "weights.bin", "size_threshold": 0}
    model = doubling_model(project.folder / "big/m.onnx", **external)
    result = project.ok({**job, "model": model.parent, "options": {"io_binding": True}})
    assert ".orch/model/weights.bin" in result.files
    assert output_of(result).tolist() == [[2, 4, 6, 8]]


def test_a_missing_provider_is_never_silent(project, job):
    job["options"] = {"providers": "cuda,cpu"}
    refused, allowed = project.run({"refused": job, "allowed": {**job, "allow_fallback": True}})
    assert (refused.status, refused.error.code) == ("failed", "cpu-fallback")
    assert f"{CUDA} is not available" in refused.error.message
    assert (allowed.status, allowed.verdict.placement) == ("ok", "fallback")


def test_session_entries_reach_the_session(project):
    nodes = [helper.make_node("Neg", ["w"], ["minus"]), helper.make_node("Add", ["x", "minus"], ["y"])]
    ends = {"x": ("FLOAT", [1])}, {"y": ("FLOAT", [1])}
    model = save_onnx(project.folder / "m.onnx", nodes, *ends, {"w": np.ones(1, "f")})
    entries = {
        "unfolded": "session.intra_op.allow_spinning=0 optimization.disable_specified_optimizers=ConstantFolding",
        "refused": {"session.disable_cpu_ep_fallback": True},
    }
    jobs = {
        name: {"model": model, "options": {"profile": True, "session_config": one}} for name, one in entries.items()
    }
    unfolded, refused = project.run({name: job | QUICK for name, job in jobs.items()})
    assert [layer.operator for layer in unfolded.profile] == ["Neg", "Add"]
    assert "Conflicting session configuration" in refused.error.message


def test_a_model_that_the_runtime_refuses_is_a_bad_model(project):
    nodes = [helper.make_node("Imaginary", ["x"], ["y"])]
    model = save_onnx(project.folder / "m.onnx", nodes, {"x": ("FLOAT", [1])}, {"y": ("FLOAT", [1])})
    error = project.result({"model": model}).error
    assert error.code == "bad-model"
    assert "Imaginary" in error.message


def test_a_python_without_the_engine_or_a_wrong_python_is_named(project, job):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / "bare"], check=True)
    devices = {name: {"url": "local://", "python": f"{name}/bin/python"} for name in ("bare", "typo")}
    bare, typo = (result.error for result in project.run({"job": job}, devices))
    assert (bare.code, typo.code) == ("missing-library", "missing-library")
    assert "Install" in bare.fix
    assert "typo/bin/python' does not start" in typo.message


def test_a_portable_python_is_pushed_and_used(project, job, openssh, python37):
    """A real interpreter's program and standard library; its packages come from the test environment."""
    ask = "import sys, site; print(sys.base_prefix, site.getsitepackages()[0], sep='\\n')"
    prefix, packages = subprocess.check_output([python37, "-c", ask], text=True).splitlines()
    portable = project.folder / "portable"
    unused = shutil.ignore_patterns("test", "tests", "site-packages", "__pycache__", "config-*", "idlelib")
    shutil.copytree(f"{prefix}/lib/python3.7", portable / "lib/python3.7", ignore=unused)
    (portable / "bin").mkdir()
    shutil.copy(f"{prefix}/bin/python3.7", portable / "bin/python3")
    env = {"PYTHONPATH": packages, "LD_LIBRARY_PATH": f"{prefix}/lib", "PYTHONVERBOSE": "1"}
    result = project.ok({**job, "env": env}, {"d": {**openssh.entry, "python": "none", "portable_python": portable}})
    assert output_of(result).tolist() == [[2, 4, 6, 8]]
    assert ".orch/python/lib/python3.7/json" in (project.folder / result.artifacts / "launch-1/stderr.log").read_text()


@pytest.mark.toolchain  # slow: it moves 2 GB
def test_a_model_over_2_gb(project):
    rows = 2**19 + 1024
    weights = onnx.TensorProto(name="table", dims=[rows, 1024], data_type=onnx.TensorProto.FLOAT, data_location=1)
    weights.external_data.add(key="location", value="table.bin")
    with open(project.folder / "table.bin", "wb") as file:
        file.seek((rows - 1) * 4096)
        file.write(np.arange(1024, dtype="float32").tobytes())
    nodes = [helper.make_node("Gather", ["table", "row"], ["y"])]
    model = onnx.load(save_onnx(project.folder / "m.onnx", nodes, {"row": ("INT64", [1])}, {"y": ("FLOAT", [1, 1024])}))
    model.graph.initializer.append(weights)
    (project.folder / "m.onnx").write_bytes(model.SerializeToString())
    try:
        result = project.ok({"model": "m.onnx", "inputs": [{"range": [rows - 1] * 2}], **QUICK})
    finally:
        shutil.rmtree(Path.home() / ".orch", ignore_errors=True)
    assert result.bytes_pushed > 2**31
    assert (output_of(result).tolist(), result.verdict.accuracy) == ([list(range(1024))], "match")
