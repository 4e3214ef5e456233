"""Scores of a trained model on real data, against scores worked out without orch."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from scipy.stats import binomtest

import orchestrator
from orchestrator.errors import InputError
from orchestrator.models.evaluating import chunks
from orchestrator.sweep.planning.evaluation import PlannedEvaluation
from tests.models.evaluating.support import (
    QUICK,
    SCALE,
    accuracy,
    digits,
    save_classifier,
    save_images,
    save_npz,
    scores_of,
)
from tests.support import save_onnx

pytestmark = pytest.mark.slow

CHANCE = """
import numpy as np
from odds import softmax

def chance(outputs, label):
    print("this must not reach orch's own output")
    return softmax(outputs[0][0])[label]

def percent(outputs, label):
    return 93
"""


@pytest.fixture
def job(project):
    save_classifier(project.folder / "net.onnx")
    save_npz(project.folder / "val.npz")
    return {"model": "net.onnx", "evaluate": "val.npz", **QUICK}


def test_each_form_of_data_gives_scikit_learns_score(project, job):
    project.write("val.txt", "\r\n".join(save_images(project.folder / "val")))
    save_classifier(project.folder / "batched.onnx", batch=8)
    jobs = {
        "npz": job,
        "folder": job | {"evaluate": {"data": "val", "scale": SCALE}},
        "list": job | {"evaluate": "val.txt", "inputs": [{"data": "val/1/0.png", "scale": SCALE}]},
        "batched": job | {"model": "batched.onnx"},
    }
    interval = binomtest(round(accuracy() * 297), 297).proportion_ci(method="wilson")
    expected = {"value": accuracy(), "reference_value": accuracy(), "low": interval.low, "high": interval.high}
    assert 0.85 < accuracy() < 1
    for result in project.run(jobs):
        assert result.error is None
        assert result.evaluation.model_dump() == pytest.approx({"metric": "top1", "samples": 297, **expected})
        assert (len(result.launches), result.evidence.evaluation.launches) == (1, 1)
        assert not list(Path(result.artifacts).rglob("answers.bin"))


def test_the_other_metrics_and_a_drop_that_fails_the_job(project, job):
    good, bad = (
        scores_of(project.folder / "net.onnx"),
        scores_of(save_classifier(project.folder / "bad.onnx", 1, slice(24))),
    )
    labels = digits()[2]
    job |= {"model": "bad.onnx", "check": {"reference": "net.onnx", "cosine": -1}}
    jobs = {
        "top5": job | {"evaluate": {"data": "val.npz", "metric": "top5", "max_drop": "50%"}},
        "agreement": job | {"evaluate": {"data": "val.npz", "metric": "agreement", "max_drop": "1%"}},
    }
    top5, agreement = project.run(jobs)
    in_top5 = [(np.argsort(-scores)[:, :5] == labels[:, None]).any(axis=1).mean() for scores in (bad, good)]
    assert [top5.evaluation.value, top5.evaluation.reference_value] == pytest.approx(in_top5)
    assert (top5.status, in_top5[0] < in_top5[1]) == ("ok", True)
    assert agreement.evaluation.value == pytest.approx((good.argmax(1) == bad.argmax(1)).mean())
    assert (agreement.error.code, agreement.verdict.accuracy) == ("wrong-output", "mismatch")
    assert "below net.onnx's 100.0%" in agreement.error.message
    assert agreement.latency_ms.avg > 0


def test_a_metric_of_ones_own_over_several_launches(project, job, monkeypatch):
    project.write("mine.py", CHANCE)
    project.write("odds.py", "import numpy as np\ndef softmax(x): return np.exp(x) / np.exp(x).sum()\n")
    monkeypatch.setattr(chunks, "MOST_INFERENCES", 150)
    jobs = {
        name: job | {"evaluate": {"data": "val.npz", "metric": f"mine.py:{name}"}} for name in ("chance", "percent")
    }
    chance, percent = project.run(jobs, {"here": {"url": "local://", "cache_limit": "50kB"}})
    classifier, pixels, labels = digits()
    expected = classifier.predict_proba(pixels.reshape(-1, 64) * SCALE)[np.arange(297), labels].mean()
    assert (chance.evaluation.metric, chance.evidence.evaluation.launches) == ("mine.py:chance", 2)
    assert chance.evaluation.low < chance.evaluation.value == pytest.approx(expected, abs=1e-5)
    assert percent.error.message == "the metric mine.py:percent failed: on sample 0 it returned 93"
    assert percent.bytes_pushed == 0


def test_inputs_go_by_name_and_one_may_stay_fixed(project):
    ends = {name: ("FLOAT", [1, 3]) for name in "abc"}, {"y": ("FLOAT", [1, 3])}
    save_onnx(
        project.folder / "m.onnx", [make_node("Sub", ["a", "b"], ["d"]), make_node("Mul", ["d", "c"], ["y"])], *ends
    )
    a, b = np.random.RandomState(0).rand(2, 40, 3)
    np.savez(project.folder / "val.npz", b=b, a=a, labels=((a - b) * [1, -1, 2]).argmax(1) + 1)
    job = {"model": "m.onnx", "evaluate": {"data": "val.npz", "limit": 25, "label_offset": -1}, **QUICK}
    with pytest.raises(InputError, match="has nothing for input 'c'"):
        project.run({"job": job})
    result = project.ok(job | {"inputs": [{"name": "c", "data": project.write("c.txt", "1 -1 2")}]})
    assert (result.evaluation.value, result.evaluation.samples) == (1, 25)


def test_names_for_only_some_classes_get_a_warning(project, job):
    save_images(project.folder / "val", 2)
    project.write("val.txt", "val/1/0.png one\nval/7/1.png seven\n")
    (warning,) = project.ok(job | {"evaluate": "val.txt"}).warnings
    assert "numbered 0 to 1, and the model has 10 classes" in warning


def test_a_second_variant_pushes_no_samples(project, job, openssh):
    matrix = {"variant": {"float": {}, "int8": {"prepare": [{"quantize": "dynamic"}]}}}
    first, second = project.run({"job": job | {"matrix": matrix}}, openssh)
    assert first.bytes_pushed > 297 * 64 * 4 > 5 * second.bytes_pushed
    assert first.evaluation.value == second.evaluation.reference_value == pytest.approx(accuracy())
    assert second.evaluation.value == pytest.approx(accuracy(), abs=0.02)


def test_bad_samples_are_named_before_anything_is_pushed(project, job):
    lines = save_images(project.folder / "val", 5)
    job["evaluate"] = "val.txt"
    project.write("val.txt", "\n".join([*lines, "val/1/0.png 10"]))
    with pytest.raises(InputError, match=r"book.yaml:\d+.*val.txt:6: label 10 is out of range"):
        project.run({"job": job})
    project.write("cut.png", (project.folder / "val/1/0.png").read_bytes()[:60])
    project.write("val.txt", "\n".join([*lines, "cut.png 1"]))
    result = project.result(job)
    assert "val.txt:6: " in result.error.message
    assert ("cut.png is not a usable image" in result.error.message, result.bytes_pushed) == (True, 0)


def test_what_cannot_evaluate_says_so_before_anything_is_pushed(project, job):
    with pytest.raises(InputError, match="a command has no outputs to score"):
        project.run({"job": {"command": "true", "evaluate": "val.npz"}})
    kits = {"ort": [Path(__file__).parents[2] / "stand_ins/onnxruntime_perf_test"]}
    result = project.result(job, {"here": {"url": "local://", "kit": "ort", "provision": "never"}}, kits=kits)
    assert (result.error.code, result.bytes_pushed) == ("unsupported-option", 0)
    assert "onnxruntime_perf_test, which cannot take a data set" in result.error.message


def test_an_image_that_changes_during_the_run_fails_the_job(project, job, monkeypatch):
    save_images(project.folder / "val", 5)
    original = PlannedEvaluation.samples

    def change_first(*arguments):
        project.write("val/1/0.png", (project.folder / "val/7/1.png").read_bytes())
        return original(*arguments)

    monkeypatch.setattr(PlannedEvaluation, "samples", change_first)
    result = project.result(job | {"evaluate": "val"})
    assert (result.error.code, result.evaluation) == ("file-changed", None)


def test_a_drop_is_a_regression_and_reports_show_the_score(project, job):
    project.describe({"job": job})
    before = orchestrator.run(inventory=project.folder / "lab.yaml")
    save_classifier(project.folder / "net.onnx", 1, slice(24))
    after = orchestrator.run(inventory=project.folder / "lab.yaml")
    done = project.orch("compare", before.run_id, after.run_id, "--json")
    (drop,) = [one for one in json.loads(done.stdout)["differences"] if one["metric"] == "top1"]
    assert (done.returncode, drop["outcome"]) == (3, "regression")
    assert before.rows()[0]["evaluation_value"] == pytest.approx(accuracy())
    assert f"{accuracy():.1%}" in project.orch("show", before.run_id).stdout
    for suffix in ("md", "xml", "csv"):
        orchestrator.report(before.run_id, output=project.folder / f"report.{suffix}")
        text = (project.folder / f"report.{suffix}").read_text()
        assert f"{accuracy():.1%}" in text or str(accuracy())[:6] in text, suffix


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"evaluate": {"data": "val.npz", "mean": 127}}, "'mean' is only for images"),
        ({"metrics": {"top1": {"regex": "x", "better": "higher"}}}, "'top1' is also the name of the score"),
    ],
)
def test_keys_that_would_be_lost_are_refused(project, job, keys, problem):
    with pytest.raises(InputError, match=rf"book.yaml:\d+: {problem}"):
        project.run({"job": job | keys})


def test_max_drop_judges_a_quantized_model_in_place_of_the_random_input(project, job):
    # Its input is quantized for pixels of 0 to 1, and the random one is far outside that range.
    model = onnx.load(project.folder / "net.onnx")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(SCALE), "step"))
    model.graph.node[0].input[0] = "rounded"
    model.graph.node.insert(0, make_node("DequantizeLinear", ["whole", "step"], ["rounded"]))
    model.graph.node.insert(0, make_node("QuantizeLinear", ["image", "step"], ["whole"]))
    onnx.save(model, project.folder / "int8.onnx")
    job |= {"model": "int8.onnx", "inputs": [{"range": [-50, 50]}], "check": {"reference": "net.onnx"}}
    gated = job | {"evaluate": {"data": "val.npz", "max_drop": "1%"}}
    limited = gated | {"check": {"reference": "net.onnx", "cosine": 0.99}}
    passed, *failed = project.run({"gated": gated, "ungated": job, "limited": limited})
    assert (passed.error, passed.verdict.accuracy) == (None, "match")
    assert "the score over the data set decides" in passed.warnings[0]
    assert [one.error.code for one in failed] == ["wrong-output"] * 2
