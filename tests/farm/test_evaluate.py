"""A data set that only the controller can see, and the other figures that a lab PC sends back."""

import pytest

from tests.models.evaluating.support import SCALE, accuracy, save_classifier, save_images


def test_a_lab_pc_scores_chunks_with_the_users_metric(controller):
    save_classifier(controller.folder / "net.onnx")
    save_images(controller.folder / "val", 60)
    controller.write("mine.py", "from best import best\ndef right(outputs, label): return best(outputs[0]) == label\n")
    controller.write("best.py", "def best(scores): return scores.argmax()\n")
    job = {"model": "net.onnx", "evaluate": {"data": "val", "scale": SCALE, "metric": "mine.py:right"}}
    job |= {"duration": 0.1}
    controller.describe({"job": job}, {"north": {"url": "local://", "worker": "north"}})
    (result,) = controller.all_ok()
    assert (
        result["evaluation"]["value"] == result["evaluation"]["reference_value"] == pytest.approx(accuracy(slice(60)))
    )
    assert len(result["sustained"]["windows"]) >= 2
    assert not list((controller.farm.home("north") / "cache").rglob("*.png"))


def test_a_lab_pc_reads_a_jobs_own_metric(controller):
    metrics = {"rate": {"file": "out.json", "better": "higher"}}
    job = {"command": "echo 42 >out.json", "metrics": metrics, "budget": {"rate": 40}}
    controller.describe({"job": job}, {"north": {"url": "local://", "worker": "north"}})
    (result,) = controller.all_ok()
    assert result["metrics"]["rate"]["samples"] == [42]
