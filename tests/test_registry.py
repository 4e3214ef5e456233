"""The core knows no vendor, and learns of each from its record."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import doubling_model

CORE = Path(__file__).parents[1] / "orchestrator"
VENDORS = "onnx paddle nnadapter rknn rockchip ascend cann atc huawei coreml torch tensorflow tflite keras".split()  # noqa: SIM905

STRANGER = """
from orchestrator.devices.accelerators import Accelerator
from orchestrator.plugin import (
    Backend, Binding, Bundle, Format, Measurement, Model, Question, Reader, Runtime, RuntimeOptions, Step, StepOptions,
    TensorInfo, Tool,
)
from orchestrator.runtimes.agent import model_files

class Stamp(StepOptions):
    text: str

class Acme(Runtime):
    name, options_type, formats = "acme", RuntimeOptions, ("acme",)

    def ask(self, job, target):
        return Question("echo asked")

    def bind(self, job, target, answer):
        job = target.prepare(job, None)
        bundle = Bundle("cat .orch/model/*", model_files(job.model))
        return Binding(job, bundle, lambda launch: Measurement(details={"said": answer + launch.stdout}))

def read(file):
    return Model("acme", file.path, {file.path.name: file.path}, [TensorInfo("x", "float32", (1, 4))])

BACKEND = Backend(
    formats=[Format("acme", "acme", [Reader("an Acme model", read, (".acme",))], file_name="model.acme")],
    steps=[Step("stamp", "onnx", "acme", Tool(None, "acme.worker:stamp", ()), Stamp)],
    accelerators=[Accelerator("acme_npu", ("acme1",), ("linux/x86_64",))],
    runtimes={"acme": "acme:Acme"},
)
"""
WORKER = """
from orchestrator.plugin.worker import Request

from .words import MARK

def stamp(request: Request):
    with open(request.output, "w") as file:
        file.write(request.options["text"] + MARK)
"""


def identifiers(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        for field in ("id", "attr", "name", "arg", "module", "asname"):
            if isinstance(name := getattr(node, field, None), str):
                yield name


def names_a_vendor(name):
    words = re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name.replace("CoreML", "Coreml"))
    return any(word.lower().startswith(tuple(VENDORS)) and word.lower() != "cannot" for word in words)


@pytest.mark.slow
def test_no_identifier_or_file_outside_the_backends_names_a_vendor():
    assert all(map(names_a_vendor, ["read_onnx", "_RKNN", "CoreMLStep", "paddlelite"]))
    core = [path for path in CORE.rglob("*.py") if not path.is_relative_to(CORE / "backends")]
    assert len(core) > 100
    assert [
        (path.name, name) for path in core for name in (path.stem, *identifiers(path)) if names_a_vendor(name)
    ] == []


def imported_by(code):
    listing = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules, file=sys.stderr)"
    return set(
        subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True, check=True).stderr.split()
    )


def test_listing_the_backends_imports_no_heavy_library_and_no_runtime():
    imported = imported_by("from orchestrator import registry; registry.backends()")
    assert "orchestrator.backends.rknn" in imported
    assert not imported & {"numpy", "onnx", "onnxruntime", "scipy", "paramiko", "orchestrator.backends.rknn.runtime"}


def test_help_loads_no_backend():
    imported = imported_by("from orchestrator.cli.main import main; sys.argv[1:] = ['--help']; main()")
    assert "orchestrator.cli.bench" in imported
    assert not imported & {"orchestrator.registry", "orchestrator.backends", "pydantic", "importlib.metadata"}


@pytest.fixture
def stranger(project, monkeypatch):
    """A backend in a package of its own, installed as pip would leave it."""
    project.write("site/acme-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    project.write("site/acme-1.dist-info/entry_points.txt", "[orch.backends]\nacme = acme:BACKEND\n")
    for name, code in {"__init__": STRANGER, "worker": WORKER, "words": "MARK = '!'"}.items():
        project.write(f"site/acme/{name}.py", code)
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"))
    job = {"model": doubling_model(project.folder / "m.onnx"), "prepare": [{"stamp": {"text": "built"}}], "launches": 1}
    project.describe({"job": job}, {"here": {"url": "local://", "accelerator": "acme_npu"}})
    return lambda: json.loads(project.orch("run", "--json").stdout)["results"][0]


@pytest.mark.slow
def test_a_record_alone_adds_a_format_a_step_an_accelerator_and_a_runtime(project, stranger):
    result = stranger()
    assert (result["runtime"], result["error"], result["details"]) == ("acme", None, {"said": "asked\nbuilt!"})
    assert '"stamp"' in project.orch("schema", "playbook").stdout


@pytest.mark.slow
def test_a_build_is_made_again_only_when_code_that_its_worker_imports_changes(project, stranger):
    stranger()
    project.write("site/acme/unused.py", "")
    assert stranger()["build"][0]["cached"]
    project.write("site/acme/words.py", "MARK = '???'")
    assert stranger()["details"]["said"].endswith("built???")
