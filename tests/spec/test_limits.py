"""Input beyond a limit is refused before the work that it asks for, and the manual gives the same figure."""

import os
import re
import zipfile
from pathlib import Path

import pytest

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.errors import OrchError
from orchestrator.models.data.inputs import resolve_inputs
from orchestrator.models.data.tensors import read_values
from orchestrator.models.reading.opening import open_model
from orchestrator.spec.document import load_yaml
from orchestrator.spec.inputs import InputSpec
from orchestrator.sweep.planning.planners import plan_run

pytestmark = pytest.mark.slow

MANUAL = (Path(__file__).parents[2] / "docs/reference/files.md").read_text(encoding="utf-8")


def assert_refused(figure, read, *arguments):
    with pytest.raises(OrchError, match=re.escape(figure)):
        read(*arguments)
    assert f"| {figure} " in MANUAL


def sparse(path):
    """Too large to read whole, and it takes no space."""
    os.truncate(path, 1 << 36)
    return path


def test_huge_files(project):
    assert_refused("2 MB", load_yaml, sparse(project.write("lab.yaml", "")))
    assert_refused("512 MB", read_values, sparse(project.write("x.txt", "")), "float32")
    assert_refused("64 MB", LaunchFiles(project.folder).json, sparse(project.write("result.json", "")).name)


@pytest.mark.parametrize("value", ["[" * 33 + "]" * 33, "\n" + "- " * 100_000, "&a [*a]"], ids=["33", "deep", "loop"])
def test_nesting(project, value):
    assert_refused("32 levels", load_yaml, project.write("lab.yaml", f"a: {value}"))


def test_aliases_that_multiply(project):
    levels = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
    assert_refused("200,000", load_yaml, project.write("lab.yaml", "a0: &a0 x\n" + levels))


@pytest.mark.parametrize(
    ("beyond", "limit"), [("[" * 40, "32 levels"), ("[" + "1, " * 2000, "100 values")], ids=["deep", "long"]
)
def test_parsing_stops_at_a_limit(project, monkeypatch, beyond, limit):
    """It never comes to the missing bracket at the end."""
    monkeypatch.setattr("orchestrator.spec.syntax.MAX_VALUES", 100)
    with pytest.raises(OrchError, match=limit):
        load_yaml(project.write("lab.yaml", f"a: {beyond}"))


@pytest.mark.parametrize(("jobs", "axes", "devices"), [(1, 9, 1), (11, 4, 1), (1, 3, 101)])
def test_jobs_are_counted_before_a_model_is_read(project, monkeypatch, jobs, axes, devices):
    monkeypatch.delattr("orchestrator.sweep.planning.plan.JobReader")
    job = {"model": "builtin:mobilenet_v1", "matrix": {f"k{axis}": list(range(10)) for axis in range(axes)}}
    project.describe(dict.fromkeys(range(jobs), job), dict.fromkeys(range(devices), "local://"))
    assert_refused("100,000", plan_run, project.folder / "lab.yaml", None, (), ())


def test_an_input_too_large_to_make():
    assert_refused("1,073,741,824", resolve_inputs, [InputSpec(shape=(10**6, 10**6))], None, 0)


def test_archives(tmp_path):
    with zipfile.ZipFile(tmp_path / "many.zip", "w") as archive:
        for index in range(20_001):
            archive.writestr(f"{index}/", b"")
    assert_refused("20,000", open_model, tmp_path / "many.zip")
    with zipfile.ZipFile(tmp_path / "zeros.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("m.onnx", bytes(257 << 20))
    assert_refused("256 MB", open_model, tmp_path / "zeros.zip")
