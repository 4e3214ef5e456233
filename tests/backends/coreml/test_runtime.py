import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from orchestrator.errors import InputError
from orchestrator.models.reading.opening import open_model
from tests.support import output_of

STAND_IN = Path(__file__).parents[2] / "stand_ins/apple"
IPHONE = {"iphone": "Test iPhone", "development_team": "TEAM", "bundle_identifier": "com.example.app"}
NET = """
import torch

class Double(torch.nn.Module):
    def forward(self, x):
        return x * 2

def make():
    return Double(), torch.ones(1, 4)
"""
# Runs in the real package's Python. The stand-in may leave out optional parameters, and nothing else.
SAME_SIGNATURES = """
import enum, importlib, inspect, runpy, sys
stand_in = runpy.run_path(sys.argv[1])
for module, classes in {**stand_in["MODULES"], "coremltools": [stand_in["ComputeUnit"]]}.items():
    for ours in classes:
        theirs = getattr(importlib.import_module(module), ours.__name__)
        if issubclass(ours, enum.Enum):
            assert ours.__members__.keys() <= theirs.__members__.keys(), ours
            continue
        for name in vars(ours):
            if inspect.isroutine(mine := getattr(ours, name)) and (name == "__init__" or name[0] != "_"):
                real = getattr(theirs, name)
                given, known = inspect.signature(mine).parameters, inspect.signature(real).parameters
                assert inspect.iscoroutinefunction(mine) == inspect.iscoroutinefunction(real), real
                assert given.keys() <= known.keys(), real
                if ours.__name__ != "Device" or name != "__init__":  # only coremltools makes these
                    ordered = [key for key, one in given.items() if one.kind != one.KEYWORD_ONLY]
                    assert ordered == list(known)[: len(ordered)], real
                    assert all(one.default is not one.empty for key, one in known.items() if key not in given), real
"""
# This too runs with the real package, which can list phones and pack models without a Mac.
REAL_PACKAGE = """
import coremltools as ct
from coremltools.models import datatypes, neural_network
from device_agents.engines import coreml_iphone as engine

phone = engine.find_iphone("UDID")
builder = neural_network.NeuralNetworkBuilder([("x", datatypes.Array(4))], [("y", datatypes.Array(4))])
builder.add_activation("relu", "RELU", "x", "y")
ct.utils.save_spec(builder.spec, "net.mlmodel")
model = engine.as_package("net.mlmodel", ct.ComputeUnit.CPU_ONLY)
engine.MLModelAsyncWrapper.from_spec_or_path(model.get_spec(), model.weights_dir, device=phone)
print(phone.state.value, model.get_spec() == builder.spec, model.compute_unit.name)
"""


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


@pytest.fixture
def package(project):
    """Just the description of a model from x to y, both float32 of 1x4."""
    array = field(3, field(5, field(1, b"\x01\x04") + b"\x10\xa0\x80\x04"))
    description = field(1, field(1, b"x") + array) + field(10, field(1, b"y") + array)
    project.write("my net.mlpackage/Data/com.apple.CoreML/model.mlmodel", b"\x08\x07" + field(2, description))
    return project.write("my net.mlpackage/Manifest.json", "{}").parent


@pytest.fixture
def mac(project, start_device):
    project.write("bin/uname", "#!/bin/sh\necho Darwin 23.4.0 arm64\n", 0o755)
    (project.folder / "bin/xcrun").symlink_to(STAND_IN / "xcrun")
    device = start_device("openssh", daemon_args=["-o", f"SetEnv=PATH={project.folder}/bin:/usr/bin:/bin"])
    return {"mac": {**device.entry, "env": {"PYTHONPATH": str(STAND_IN)}}}


@pytest.fixture
def job(project, package):
    inputs, golden = [{"data": project.write("x.txt", "1 2 3 4")}], [project.write("y.txt", "2 4 6 8")]
    return {"model": package, "inputs": inputs, "check": {"golden": golden}, "warmup": 2, "repeats": 3, "launches": 1}


def calls(result):
    return Path(result.artifacts, "calls").read_text().splitlines()


def test_a_mac_runs_the_model_and_its_plan_gives_the_placement(project, mac, job):
    jobs = {
        "split": {"env": {"PLAN": "NeuralEngine CPU"}, "options": {"compute_units": "CPU_AND_NE"}},
        "idle": {"env": {"PLAN": "CPU"}, "options": {"compute_units": "cpu_and_ne"}},
        "old": {"env": {"FAIL": "plan"}},
        "broken": {"env": {"FAIL": "compile"}},
    }
    split, idle, old, broken = project.run({name: job | one | {"collect": "calls"} for name, one in jobs.items()}, mac)
    assert (split.status, split.verdict.placement, split.verdict.accuracy) == ("ok", "partial", "match"), split.error
    assert split.evidence.placement.cpu_operators == {"mul": 1}
    assert calls(split) == ["compile CPU_AND_NE", *["predict"] * 5, "plan CPU_AND_NE"]
    assert idle.error.code == "cpu-fallback"
    assert (old.status, old.verdict.placement) == ("ok", "unknown")
    assert (broken.error.code, broken.error.message) == (
        "bad-model",
        "Core ML cannot load the model: compile went wrong",
    )


def test_an_iphone_gives_its_own_timings(project, mac, job):
    jobs = {
        "phone": {"options": IPHONE, "collect": "calls"},
        "absent": {"options": IPHONE | {"iphone": "Other"}},
        "unsigned": {"options": IPHONE, "env": {"FAIL": "sign"}},
    }
    phone, absent, unsigned = project.run({name: job | one for name, one in jobs.items()}, mac)
    assert (phone.verdict.placement, phone.verdict.accuracy) == ("accelerator", "match"), phone.error
    assert (phone.latency_ms.init, phone.launches[0].samples_ms, phone.peak_memory_mb) == (250, [3, 4, 5], None)
    assert phone.details["iphone"] == {"name": "Test iPhone", "os_version": "18.1"}
    assert calls(phone)[:2] == ["sign TEAM com.example.app", "benchmark x"]
    assert absent.error.fix == "Choose from: Test iPhone."
    assert "signing" in unsigned.error.fix


def test_an_idle_iphone_is_woken_and_an_unusable_one_is_explained(project, mac, job):
    states = [{"TUNNEL": "disconnected"}, {"TUNNEL": "unavailable"}, {"DEVELOPER_MODE": "disabled"}, {"NO_XCODE": 1}]
    jobs = {f"j{n}": job | {"options": IPHONE, "env": env} for n, env in enumerate(states)}
    idle, away, locked, bare = project.run(jobs, mac)
    assert idle.status == "ok", idle.error
    assert "its tunnel is unavailable and did not open: ERROR: the device was not found" in away.error.message
    assert locked.error.message == "Developer Mode is off on Test iPhone"
    assert (bare.error.code, "Install Xcode 16 or later" in bare.error.fix) == ("missing-library", True)


def test_an_mlmodel_runs_on_the_mac_and_on_an_iphone(project, mac, job, package):
    job["model"] = package / "Data/com.apple.CoreML/model.mlmodel"
    for result in project.run({"mac": job, "phone": job | {"options": IPHONE}}, mac):
        assert (result.status, result.verdict.accuracy) == ("ok", "match"), result.error


def test_any_other_device_is_skipped_before_the_model_is_built(project):
    result = project.result({"model": f"{project.write('net.py', NET)}:make", "runtime": "coreml"})
    assert (result.status, result.error.message) == ("skipped", "Core ML needs a Mac, and the device runs linux")


def test_an_iphone_needs_signing_settings(project, job):
    with pytest.raises(InputError, match="development_team"):
        project.result(job | {"options": {"iphone": "Test iPhone"}})


def test_a_package_without_its_manifest_is_refused(package):
    (package / "Manifest.json").unlink()
    with pytest.raises(InputError, match="is not a Core ML model: it lacks Manifest"):
        open_model(package)


@pytest.mark.toolchain
def test_pytorch_becomes_a_package(toolchain, project):
    toolchain("coreml")
    project.write("net.py", NET)
    done = project.orch("model", "convert", "net.py:make", "--output", "net.mlpackage")
    assert done.returncode == 0, done.stderr
    model = open_model(project.folder / "net.mlpackage")
    assert [(one.name, one.dtype, one.shape) for one in model.inputs] == [("x", "float32", (1, 4))]
    assert (model.operators["mul"], model.details["precision"], model.quantized) == (1, "fp16", False)


@pytest.mark.toolchain
def test_a_job_converts_for_the_mac_and_pytorch_checks_it(toolchain, project, mac):
    job = {"model": f"{project.write('net.py', NET)}:make", "runtime": "coreml", "launches": 1, "repeats": 2}
    mac["mac"]["env"]["OUTPUT"] = "mul"  # coremltools names an output after its operator
    job["inputs"] = [{"data": project.write("x.txt", "1 2 3 4")}]
    result = project.ok(job, mac, toolchains={"torch": toolchain("coreml")})
    assert ([step.step for step in result.build], result.verdict.accuracy) == (["coreml"], "match")
    np.testing.assert_array_equal(output_of(result), [[2, 4, 6, 8]])


@pytest.mark.toolchain
def test_the_stand_in_has_the_real_signatures(toolchain):
    command = [toolchain("coreml"), "-c", SAME_SIGNATURES, STAND_IN / "coremltools.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-1000:]


@pytest.mark.toolchain
def test_the_real_package_takes_an_idle_iphone_and_an_mlmodel(toolchain, project):
    (project.folder / ".orch").mkdir()
    env = {"PATH": f"{STAND_IN}:{os.defpath}", "PYTHONPATH": str(STAND_IN.parents[2]), "TUNNEL": "disconnected"}
    command = [toolchain("coreml"), "-c", REAL_PACKAGE]
    done = subprocess.run(command, cwd=project.folder, env=env, capture_output=True, text=True)
    assert done.stdout == "connected True CPU_ONLY\n", done.stderr[-1000:]
