from pathlib import Path

import numpy as np
import pytest
from onnx import helper

import orchestrator
from tests.backends.paddle.support import MODELS, TINY_OF_ONES, replay
from tests.support import doubling_model, save_onnx

VALUES = [1, 2, 3, 4, 5, 6, 7, 7.01]


@pytest.fixture
def job(project):
    data = project.write("x.txt", " ".join(map(str, VALUES)))
    return {"model": doubling_model(project.folder / "m.onnx", (1, 8)), "inputs": [{"data": data}], "launches": 1}


def golden(project, values, **limits):
    np.save(project.folder / "golden.npy", np.array(values, "float32"))
    return {"golden": "golden.npy", **limits}


def test_outputs_are_checked_against_the_host_by_default(project, job):
    checked, unchecked = project.run({"on": job, "off": {**job, "check": False}})
    evidence = checked.evidence.accuracy
    assert (checked.verdict.accuracy, evidence.max_error, evidence.top_k) == ("match", 0, 1)
    assert (unchecked.verdict.accuracy, unchecked.evidence.accuracy.reason) == (
        "unchecked",
        "the job turns the check off",
    )


@pytest.mark.parametrize(
    ("values", "limits", "problem"),
    [
        (VALUES[::-1], {}, "cosine similarity"),
        (VALUES, {}, "2 times as large"),
        ([2, 4, 6, 8, 10, 12, 14, 14.1], {"max_error": 0.01}, "off by 0.08"),
        ([2, 4, 6, 8, 10, 12, 14.02, 14], {"top_k": 1}, "top 1 classes"),
        ([1, 2], {}, "has shape"),
    ],
)
def test_each_kind_of_difference_fails_the_job(project, job, values, limits, problem):
    result = project.result({**job, "check": golden(project, values, **limits)})
    assert (result.error.code, result.verdict.accuracy) == ("wrong-output", "mismatch")
    assert problem in result.error.message


def test_a_wrong_output_from_a_phone_is_caught_and_its_tensors_kept(project, android):
    job = {"model": MODELS / "tiny", "inputs": [{"range": [1, 1]}], "check": golden(project, TINY_OF_ONES)}
    right = replay(project, android, "ok_nb", job, OUTPUT_VALUES=" ".join(map(str, TINY_OF_ONES)))
    wrong = replay(project, android, "ok_nb", job, OUTPUT_VALUES="0.25 0.25 0.25 0.25")
    assert (right.verdict.accuracy, wrong.error.code) == ("match", "wrong-output")
    assert np.load(Path(wrong.artifacts, "output-0.npy")).tolist() == [[0.25] * 4]
    assert np.load(Path(wrong.artifacts, "reference-0.npy")) == pytest.approx(TINY_OF_ONES)


def test_nan_fails_and_a_random_model_is_unchecked(project):
    def job(operator):
        ends = {"x": ("FLOAT", [4])}, {"y": ("FLOAT", [4])}
        model = save_onnx(project.folder / f"{operator}.onnx", [helper.make_node(operator, ["x"], ["y"])], *ends)
        return {"model": model, "inputs": [{"range": [-2, -1]}], "launches": 1}

    nan, random = project.run({"nan": job("Sqrt"), "random": job("RandomNormalLike")})
    assert "holds NaN" in nan.error.message
    assert (random.verdict.accuracy, random.evidence.accuracy.reason) == ("unchecked", "the model draws random numbers")


def test_golden_files_are_counted_before_the_run(project, job):
    with pytest.raises(orchestrator.InputError, match="2 golden files"):
        project.result({**job, "check": {"golden": ["x.txt", "x.txt"]}})


def test_a_top_k_that_cannot_apply_draws_a_warning(project, job):
    assert "top_k was not checked for output 0" in " ".join(project.ok({**job, "check": {"top_k": 8}}).warnings)
