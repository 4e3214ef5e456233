"""A plug-in's engine travels to a device that has neither the plug-in nor orch."""

import numpy as np
import pytest

from tests.plugin.support import ENGINE, QUICK, RUNTIME
from tests.support import doubling_model


@pytest.fixture
def job(project):
    return {"model": doubling_model(project.folder / "m.onnx"), "runtime": "acme", **QUICK}


def test_an_engine_runs_on_a_board_and_its_outputs_are_checked(project, plug_in, job, openssh, python37):
    plug_in("acme")
    board = {"board": {**openssh.entry, "python": str(python37)}}
    right, wrong = project.run({"job": {**job, "matrix": {"factor": [2, 3]}}}, board)
    assert (right.status, right.verdict.accuracy, right.versions["acme"]) == ("ok", "match", "1")
    assert right.versions["python"].startswith("3.7") and right.latency_ms.avg > 0
    assert wrong.error.code == "wrong-output"


def test_a_device_is_provisioned_with_the_packages_that_a_plug_in_names(project, plug_in, job, android, provisioned):
    """They are ONNX Runtime's pins, so that the tests' cached environment serves for them."""
    record = """
from orchestrator.backends.onnx import BACKEND as ONNX
from orchestrator.plugin import Backend

PACKAGES = ONNX.device_packages["onnxruntime"]
BACKEND = Backend(runtimes={"acme": "acme.runtime:Twice"}, device_packages={"acme": PACKAGES})
"""
    plug_in("acme", __init__=record)
    for folder in provisioned.glob("onnxruntime-linux-x86_64-????????"):
        folder.rename(folder.with_name(folder.name.replace("onnxruntime", "acme")))
    result = project.ok(job, android)
    assert (result.environment, result.verdict.accuracy) == ("provisioned", "match")


@pytest.mark.slow
def test_an_engine_is_scored_and_run_for_a_duration_with_no_code_for_either(project, plug_in, job):
    plug_in("acme")
    np.savez(project.folder / "val.npz", x=np.eye(4, dtype="float32"), labels=[0, 1, 2, 0])
    keys = {"model": job["model"], "runtime": "acme", "evaluate": {"data": "val.npz"}, "duration": "2s"}
    result = project.ok(keys)
    assert (result.evaluation.value, result.evaluation.samples) == (0.75, 4)
    assert result.sustained.last_ms > 0


@pytest.mark.parametrize(
    ("modules", "said"),
    [
        ({"arithmetic": "def multiply(:"}, "acme.engine is not valid Python: invalid syntax (arithmetic.py, line 1)"),
        ({"arithmetic": "from orchestrator.plugin import Job"}, "arithmetic.py imports orchestrator.plugin.Job"),
        ({"runtime": RUNTIME.format(name="acme").replace(".engine:", ".motor:")}, "engine acme.motor was not found"),
    ],
)
def test_an_engine_that_cannot_travel_is_named(project, plug_in, job, modules, said):
    plug_in("acme", **modules)
    result = project.result(job)
    assert (result.error.code, result.bytes_pushed) == ("missing-plugin", 0)
    assert said in result.error.message


@pytest.mark.slow
def test_a_package_that_the_device_lacks_is_named(project, plug_in, job):
    plug_in("acme", engine="import acme_sdk\n" + ENGINE.format(name="acme"))
    error = project.result(job).error
    assert error.code == "missing-library" and error.fix.startswith("Install acme_sdk for ")
