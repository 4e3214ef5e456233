"""What many tests share: a project folder to run `orch` in, and small ONNX models."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import orchestrator
from orchestrator.devices.remote.lease import Lease
from orchestrator.devices.remote.sync import SyncPolicy
from orchestrator.devices.remote.workspace import Workspace

LOCAL = {"here": {"url": "local://"}}

RECORDINGS = Path(os.environ.get("ORCH_TEST_RECORDINGS") or Path(__file__).parents[2] / "shared/outputs")
needs_recordings = [
    pytest.mark.optional,
    pytest.mark.skipif(not RECORDINGS.is_dir(), reason="ORCH_TEST_RECORDINGS names no folder of vendors' outputs"),
]


class Project:
    """A user's folder, with `lab.yaml` and `book.yaml`."""

    def __init__(self, folder):
        self.folder = folder
        # Other tests run at the same time, and their load must not change how often a job is launched.
        self.defaults = {"load": {"retries": 0}, "stability": {}}

    def write(self, name, content, mode=None):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            content = json.dumps(content, indent=1, ensure_ascii=False, default=str)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if mode:
            path.chmod(mode)
        return path

    def describe(self, jobs, devices=LOCAL, **inventory):
        """`devices` may be one lab device."""
        devices = devices if isinstance(devices, dict) else {devices.kind: devices.entry}
        self.write("lab.yaml", {"playbook": "book.yaml", "devices": devices, **inventory})
        self.write("book.yaml", {"jobs": jobs, "defaults": self.defaults})

    def run(self, jobs, devices=LOCAL, *, verify=False, **inventory):
        self.describe(jobs, devices, **inventory)
        return orchestrator.run(inventory=self.folder / "lab.yaml", verify=verify).results

    def result(self, job, devices=LOCAL, **more):
        (result,) = self.run({"job": job}, devices, **more)
        return result

    def ok(self, job, devices=LOCAL, **more):
        result = self.result(job, devices, **more)
        assert result.status == "ok", result.error
        return result

    def argv(self, *args):
        return [sys.executable, "-m", "orchestrator", *map(str, args)]

    def start(self, *args):
        argv = self.argv(*args)
        return subprocess.Popen(argv, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def orch(self, *args):
        process = self.start(*args)
        stdout, stderr = process.communicate()
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(args, process.returncode, stdout, stderr)


def published(name):
    return (RECORDINGS / "public" / f"{name}.txt").read_text()


def workspace_on(transport, facts, tools):
    """One that holds no lease."""
    return Workspace(
        transport, facts, tools, Lease(transport, facts, "run", "device"), SyncPolicy(False, True, 2**40, 60)
    )


def stdout_of(result, launch=1):
    return Path(result.artifacts, f"launch-{launch}", "stdout.log").read_text()


def unpacked(result):
    """The result's folder, with the files that were packed when its run finished put back."""
    folder = Path(result.artifacts)
    for archive in folder.parent.glob("launches.tar.gz"):
        subprocess.run(["tar", "-xzf", archive], cwd=folder.parent, check=True)
    return folder


def output_of(result, index=0):
    return np.load(Path(result.artifacts, f"output-{index}.npy"))


def workdir_of(device):
    return device.home / ("orch" if device.kind == "android" else ".orch")


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def save_onnx(path, nodes, inputs, outputs, weights=None, opset=13, **save_options):
    """`inputs` and `outputs` map a name to its ONNX type's name and its shape."""

    def infos(tensors):
        return [
            helper.make_tensor_value_info(name, getattr(onnx.TensorProto, kind), shape)
            for name, (kind, shape) in tensors.items()
        ]

    initializers = [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", infos(inputs), infos(outputs), initializers)
    opsets = [helper.make_opsetid("", opset)]
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=7 if opset < 19 else 10), path, **save_options)
    return path


def doubling_model(path, shape=(1, 4), **save_options):
    two = np.full(shape[-1] if isinstance(shape[-1], int) else 1, 2, "float32")
    nodes = [helper.make_node("Mul", ["x", "two"], ["y"], "double")]
    return save_onnx(path, nodes, {"x": ("FLOAT", shape)}, {"y": ("FLOAT", shape)}, {"two": two}, **save_options)


def matmul_model(path, layers):
    """Its time grows with its layers, by about 50 µs each."""
    nodes = [helper.make_node("MatMul", [f"x{n}", "w"], [f"x{n + 1}"]) for n in range(layers)]
    ends = {"x0": ("FLOAT", [128, 128])}, {f"x{layers}": ("FLOAT", [128, 128])}
    return save_onnx(path, nodes, *ends, {"w": np.eye(128, dtype="float32")})
