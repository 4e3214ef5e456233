"""Comparing a model with another one, named by `check.reference` or `--reference`."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import orchestrator
from orchestrator.reports.evidence import evidence
from orchestrator.results.store import Store
from orchestrator.sweep.planning.planners import plan_resume
from orchestrator.sweep.planning.resume import require_same_inputs
from tests.support import doubling_model, save_onnx


def scaling(path, factor, kind="FLOAT"):
    nodes = [helper.make_node("Cast", ["in"], ["f"], to=1), helper.make_node("Mul", ["f", "factor"], ["out"])]
    return save_onnx(path, nodes, {"in": (kind, [1, 4])}, {"out": ("FLOAT", [1, 4])}, {"factor": np.float32(factor)})


@pytest.fixture
def job(project):
    return {"model": doubling_model(project.folder / "m.onnx"), "launches": 1}


@pytest.mark.slow
def test_a_damaged_model_matches_itself_with_a_caveat_and_fails_against_its_original(project, job):
    scaling(project.folder / "original.onnx", [2, -2, 2, -2])
    doubling_model(project.folder / "copy.onnx")
    named = {name: {**job, "check": {"reference": f"{name}.onnx"}} for name in ("copy", "original")}
    alone, copy, original = project.run({"alone": job, **named})
    for result in (alone, copy):
        assert result.verdict.accuracy == "match"
        assert "only that the device computes as the host does" in evidence(result)["accuracy"][-1]
    assert (original.error.code, original.evidence.accuracy.caveat) == ("wrong-output", None)


@pytest.mark.slow
def test_a_reference_may_have_other_names_and_another_kind_of_float(project, job):
    reference = scaling(project.folder / "original.onnx", 2, "DOUBLE")
    done = project.orch("bench", job["model"], "-d", "local://", "--launches", "1", "--reference", reference, "--json")
    (result,) = json.loads(done.stdout)["results"]
    assert result["verdict"]["accuracy"] == "match"
    assert result["evidence"]["accuracy"]["reference"] == "original.onnx on the host's CPU"


@pytest.mark.slow
def test_a_quantized_model_that_is_its_own_reference_is_warned_of_in_summaries(project, job):
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "scale"], ["q"]),
        helper.make_node("DequantizeLinear", ["q", "scale"], ["y"]),
    ]
    ends = ({name: ("FLOAT", [1, 4])} for name in "xy")
    int8 = save_onnx(project.folder / "int8.onnx", nodes, *ends, {"scale": np.float32(0.01)})
    plain, quantized = project.run({"plain": job, "int8": {**job, "model": int8}})
    assert [sum("own reference" in text for text in one.warnings) for one in (plain, quantized)] == [0, 1]
    assert "its own reference" in orchestrator.report(format="md")


def two_ends(path, inputs, outputs):
    nodes = [helper.make_node("Sub", ["a", "b"], ["c"]), helper.make_node("Add", ["a", "b"], ["d"])]
    return save_onnx(path, nodes, *({name: ("FLOAT", [1, 4]) for name in names} for names in (inputs, outputs)))


@pytest.mark.slow
def test_inputs_and_outputs_are_matched_by_name(project):
    model, reference = two_ends(project.folder / "m.onnx", "ab", "cd"), two_ends(project.folder / "r.onnx", "ba", "dc")
    assert project.ok({"model": model, "launches": 1, "check": {"reference": reference}}).verdict.accuracy == "match"


def widening(path):
    nodes = [helper.make_node("Concat", ["x", "x"], ["y"], axis=1)]
    return save_onnx(path, nodes, {"x": ("FLOAT", [1, 4])}, {"y": ("FLOAT", [1, 8])})


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda path: path, "r.onnx"),
        (lambda path: doubling_model(path, (1, 5)), r"takes 'x' as \[1, 5\]"),
        (lambda path: scaling(path, 2, "UINT8"), "takes 'in' as uint8"),
        (lambda path: two_ends(path, "ab", "cd"), "has 2 inputs"),
        (widening, r"gives 'y' as \[1, 8\]"),
    ],
)
def test_a_missing_or_mismatched_reference_is_refused_by_the_plan(project, job, make, said):
    with pytest.raises(orchestrator.InputError, match=said):
        orchestrator.bench(**job, reference=make(project.folder / "r.onnx"), device="local://", dry_run=True)


def test_a_reference_that_would_be_ignored_is_refused(project, job):
    flags = {"reference": job["model"], "device": "local://", "dry_run": True}
    with pytest.raises(orchestrator.InputError, match="turned off"):
        orchestrator.bench(**job, **flags, no_check=True)
    with pytest.raises(orchestrator.InputError, match="'golden' and 'reference'"):
        orchestrator.bench(**job, **flags, check={"golden": project.write("y.txt", "1 2 3 4")})
    with pytest.raises(orchestrator.InputError, match="a command has no outputs"):
        orchestrator.bench(command="true", **flags)


@pytest.mark.slow
def test_a_run_is_not_resumed_once_its_reference_has_changed(project, job):
    project.ok({**job, "check": {"reference": scaling(project.folder / "r.onnx", 2)}})
    with Store() as store:
        record = store.plan_of(store.load("latest").run_id)
        require_same_inputs(plan_resume(store, "latest", None, None), record, "latest")
        scaling(project.folder / "r.onnx", 3)
        with pytest.raises(orchestrator.InputError, match=r"r\.onnx has changed"):
            require_same_inputs(plan_resume(store, "latest", None, None), record, "latest")


@pytest.mark.slow
def test_a_collected_file_is_not_replaced_by_an_output_of_the_same_name(project):
    project.write("output-0.npy", "mine")
    job = {"model": doubling_model(project.folder / "m.onnx"), "files": "output-0.npy", "collect": "output-0.npy"}
    assert Path(project.ok({**job, "launches": 1}).artifacts, "output-0.npy").read_text() == "mine"
