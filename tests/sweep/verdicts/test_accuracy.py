import tracemalloc
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import orchestrator
from orchestrator.reports.evidence import evidence as explained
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


@pytest.mark.slow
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
@pytest.mark.slow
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


@pytest.mark.slow
def test_nan_from_a_real_input_fails_and_a_random_model_is_unchecked(project):
    def job(operator):
        ends = {"x": ("FLOAT", [4])}, {"y": ("FLOAT", [4])}
        model = save_onnx(project.folder / f"{operator}.onnx", [helper.make_node(operator, ["x"], ["y"])], *ends)
        return {"model": model, "inputs": [{"data": project.write("x.txt", "-1 -2 3 4")}], "launches": 1}

    nan, random = project.run({"nan": job("Sqrt"), "random": job("RandomNormalLike")})
    assert "holds NaN" in nan.error.message
    assert (random.verdict.accuracy, random.evidence.accuracy.reason) == ("unchecked", "the model draws random numbers")


def test_golden_files_are_counted_before_the_run(project, job):
    with pytest.raises(orchestrator.InputError, match="2 golden files"):
        project.result({**job, "check": {"golden": ["x.txt", "x.txt"]}})


def test_a_top_k_that_cannot_apply_draws_a_warning(project, job):
    assert "top_k was not checked for output 0" in " ".join(project.ok({**job, "check": {"top_k": 8}}).warnings)


def one_operator(project, operator, size=8):
    ends = {"x": ("FLOAT", [1, size])}, {"y": ("FLOAT", [1, size])}
    return save_onnx(project.folder / f"{operator}.onnx", [helper.make_node(operator, ["x"], ["y"])], *ends)


@pytest.mark.slow
def test_nan_that_a_random_input_also_gives_the_reference_is_unchecked(project):
    job = {"model": one_operator(project, "Acosh"), "launches": 1}
    outside, inside = project.run({"outside": job, "inside": {**job, "inputs": [{"range": [1, 2]}]}})
    assert (outside.status, outside.verdict.accuracy, inside.verdict.accuracy) == ("ok", "unchecked", "match")
    assert "'range'" in outside.evidence.accuracy.reason


def test_a_map_of_nothing_but_rounding_matches(project):
    data = project.write("x.txt", "2e-6 0 1.2e-7 0 0 0 0 0")
    job = {"model": one_operator(project, "Abs"), "inputs": [{"data": data}], "launches": 1}
    result = project.ok({**job, "check": golden(project, [2e-6, 1.2e-7, 0, 1.2e-7, 0, 0, 0, 0])})
    assert (result.verdict.accuracy, result.evidence.accuracy.cosine) == ("match", None)


def detector(path, least_score, order=range(4)):
    """It picks among four boxes in a row, which are stored in `order`, by the scores that it is given."""
    nodes = [
        helper.make_node("NonMaxSuppression", ["boxes", "scores", "most", "overlap", "least"], ["picked"]),
        helper.make_node("Gather", ["picked", "two"], ["indices"], axis=1),
        helper.make_node("Gather", ["boxes", "indices"], ["found"], axis=1),
    ]
    boxes = np.array([[[0.5, 10 * at + 0.5, 5.5, 10 * at + 5.5] for at in order]], "float32")
    weights = {"boxes": boxes, "most": [9], "overlap": np.float32([0.5]), "least": np.float32([least_score]), "two": 2}
    return save_onnx(path, nodes, {"scores": ("FLOAT", [1, 1, 4])}, {"found": ("FLOAT", [1, "n", 4])}, weights)


@pytest.mark.slow
def test_a_detector_that_finds_nothing_is_unchecked(project):
    result = project.ok({"model": detector(project.folder / "m.onnx", 2), "launches": 1})
    assert result.verdict.accuracy == "unchecked"
    assert "give a real input" in result.evidence.accuracy.reason


@pytest.mark.slow
def test_detections_match_in_any_order_unless_they_moved(project):
    def against(name, order):
        reference = detector(project.folder / f"{name}.onnx", 0, order)
        return {"model": detector(project.folder / "m.onnx", 0), "launches": 1, "check": {"reference": reference}}

    shuffled, moved = project.run({"shuffled": against("a", [3, 2, 1, 0]), "moved": against("b", [3, 2, 1, 7])})
    assert (shuffled.verdict.accuracy, moved.verdict.accuracy) == ("match", "mismatch")
    assert "100% of the detections agree, in any order" in explained(shuffled)["accuracy"]
    assert "of which 3 are the same" in moved.error.message


@pytest.mark.parametrize(("kind", "labels"), [("INT64", [4, 5, 6]), ("STRING", ["cat", "dog", "猫"])])
@pytest.mark.slow
def test_a_classifiers_sequence_of_maps_is_checked(project, kind, labels):
    keys = ("classlabels_strings",) * 2 if kind == "STRING" else ("classlabels_ints", "classlabels_int64s")
    linear = {"coefficients": [float(n) for n in range(12)], "intercepts": [0.0] * 3, keys[0]: labels}
    nodes = [
        helper.make_node("LinearClassifier", ["x"], ["label", "p"], domain="ai.onnx.ml", **linear),
        helper.make_node("ZipMap", ["p"], ["scores"], domain="ai.onnx.ml", **{keys[1]: labels}),
    ]
    path = save_onnx(project.folder / "m.onnx", nodes, {"x": ("FLOAT", [2, 4])}, {"label": (kind, [2])})
    model = onnx.load(path)
    score = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    maps = helper.make_sequence_type_proto(helper.make_map_type_proto(getattr(onnx.TensorProto, kind), score))
    model.graph.output.append(helper.make_value_info("scores", maps))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    onnx.save(model, path)
    result = project.ok({"model": path, "launches": 1})
    assert (result.verdict.accuracy, len(result.outputs)) == ("match", 3)


@pytest.mark.slow
def test_the_check_holds_at_most_three_times_the_outputs(project):
    size = 1 << 22
    job = {"model": one_operator(project, "Neg", size), "launches": 1, "repeats": 1, "warmup": 0}
    project.ok(job)  # This makes the input and imports the modules, which are no part of the check.
    tracemalloc.start()
    try:
        result = project.ok(job)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.verdict.accuracy == "match"
    assert 1 < peak / (4 * size) <= 3
