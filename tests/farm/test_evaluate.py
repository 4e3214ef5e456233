"""A data set that only the controller can see."""

import pytest

from tests.models.evaluating.support import QUICK, SCALE, accuracy, save_classifier, save_images


def test_a_lab_pc_scores_chunks_with_the_users_metric(controller):
    save_classifier(controller.folder / "net.onnx")
    save_images(controller.folder / "val", 60)
    controller.write("mine.py", "from best import best\ndef right(outputs, label): return best(outputs[0]) == label\n")
    controller.write("best.py", "def best(scores): return scores.argmax()\n")
    job = {"model": "net.onnx", "evaluate": {"data": "val", "scale": SCALE, "metric": "mine.py:right"}, **QUICK}
    controller.describe({"job": job}, {"north": {"url": "local://", "worker": "north"}})
    (result,) = controller.all_ok()
    assert (
        result["evaluation"]["value"] == result["evaluation"]["reference_value"] == pytest.approx(accuracy(slice(60)))
    )
    assert not list((controller.farm.home("north") / "cache").rglob("*.png"))
