"""The `rknn` step: its options, toolkit 1 against a stand-in, and toolkit 2 for real."""

import json
import sys
from typing import ClassVar

import numpy as np
import pytest
from onnx import helper

from orchestrator import registry
from orchestrator.backends.rknn.step import OnnxToRknn
from orchestrator.backends.rknn.workers.layout import is_nhwc
from orchestrator.errors import InputError
from orchestrator.models.building.route import PlannedStep, aim_route
from orchestrator.models.reading.opening import open_model
from tests.backends.rknn.support import SHAPE, STAND_INS, as_board, calls, rknn_bytes, source_model
from tests.support import save_onnx

NORMALISED = {"mean": [120, 110, 100], "std": [50, 60, 70]}
QUICK = {"launches": 1, "warmup": 0, "repeats": 1}


def samples(project, count, shape=SHAPE):
    np.save(project.folder / "samples.npy", np.random.default_rng(0).random((count, *shape[1:]), "float32"))
    return "samples.npy"


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ({"epochs": 100}, "as 'samples', and orch derives batch_size and epochs"),
        ({"batch_size": 8}, "The batch of an inference is 'rknn_batch_size'"),
        ({"data_type": "float16"}, "the type of the input's array"),
        ({"target": "rk3588", "quantized_dtype": "dynamic_fixed_point-16"}, "Write 'w16a16i_dfp'"),
        ({"target": "RK3399Pro", "quantized_dtype": "w8a8"}, "Write 'asymmetric_quantized-u8'"),
        ({"target": "rk1808", "quantized_algorithm": "gdq"}, "toolkit 1, which has no quantized_algorithm"),
        ({"target": "rv1106"}, "runs only quantized models"),
        ({"do_quantization": True}, "needs 'calibration'"),
        ({"std": 0}, "cannot be 0"),
        ({"std": 2, "scale": 2}, "say the same thing"),
        ({"optimization_level": 2}, "other arguments go under 'config'"),
        ({"config": {"mean_values": [[1]]}}, "Did you mean 'mean'?"),
        ({"config": {"quantized_dtype": "w8a8"}}, "Move it out of 'config'"),
        ({"dynamic_input": [[1, 3, "h", 2]]}, "is not a shape"),
        ({"dynamic_input": [SHAPE], "rknn_batch_size": 2}, "already gives the batch"),
        ({"dynamic_input": [SHAPE], "target": "rk1808"}, "toolkit 1, which has no dynamic shapes"),
        ({"target": "rv1126"}, "toolchains: {rknn1: PATH}"),
    ],
)
def test_a_confusion_is_refused_while_planning(project, step, said):
    with pytest.raises(InputError) as caught:
        project.result({"model": source_model(project.folder), "prepare": [{"rknn": step}]})
    assert said in str(caught.value)


@pytest.mark.parametrize(
    ("options", "said"),
    [({"target": "rk3588"}, "runs its own NPU"), ({"mean": 1}, "prepare"), ({"core_mask": 5}, "no core mask")],
)
def test_a_misplaced_option_is_explained(project, options, said):
    with pytest.raises(InputError, match=said):
        project.result({"model": project.write("net.rknn", rknn_bytes()), "options": options})


@pytest.mark.slow
def test_an_old_chip_without_toolkit_1_is_bad_input(project):
    done = project.orch("model", "convert", source_model(project.folder), "--target", "rk3399pro", "-o", "net.rknn")
    assert (done.returncode, "with toolkit 1" in done.stderr) == (2, True)


def test_so_is_a_job_for_a_board_that_the_inventory_says_is_old(project):
    devices = {"board": {"url": "local://", "accelerator": "rknpu1"}}
    with pytest.raises(InputError, match="cannot install the rknn1 toolchain"):
        project.result({"model": source_model(project.folder), "runtime": "rknn"}, devices)


class TestToolkit1:
    @pytest.fixture
    def toolchains(self, project):
        path = STAND_INS / "toolkit1"
        return {"rknn1": project.write("python", f'#!/bin/sh\nPYTHONPATH={path} exec {sys.executable} "$@"\n', 0o755)}

    def test_a_job_builds_for_the_board_and_runs_there(self, project, openssh, toolchains):
        model = source_model(project.folder)
        project.write("new.rknn", rknn_bytes())
        np.save(project.folder / "bad.npy", np.full(SHAPE, np.nan, "float32"))
        steps = {"float": {**NORMALISED, "quantized_dtype": "dynamic_fixed_point-8"}, "bad": {"calibration": "bad.npy"}}
        jobs = {name: {"model": model, "prepare": [{"rknn": step}], **QUICK} for name, step in steps.items()}
        jobs["float"]["collect"], jobs["new"] = "calls", {"model": "new.rknn"}
        devices = {"board": as_board(openssh, "rk3399pro", SOURCE=str(model), TOOLKIT="1")}
        result, bad, new = project.run(jobs, devices, toolchains=toolchains)
        assert (result.status, result.verdict.accuracy) == ("ok", "match"), result.error
        assert (result.build[0].options["target"], calls(result)[2]) == ("rk3399pro", "inference float32")
        assert any("quantized_dtype has no effect" in warning for warning in result.warnings)
        assert result.build[0].cosine is None
        assert any("not compared: toolkit 1.7.5 has no simulator" in warning for warning in result.warnings)
        assert bad.error.message.endswith("build failed: The dataset holds NaN")
        assert new.error.message == "new.rknn is a toolkit 2 model, and the board runs toolkit 1's"

    @pytest.mark.slow
    def test_batch_size_and_epochs_use_exactly_the_samples_asked_for(self, project, toolchains):
        project.describe({"unused": {"command": "true"}}, toolchains=toolchains)
        options = {"calibration": samples(project, 300), "samples": 210, "config": {"optimization_level": 1}}
        step = json.dumps({"rknn": {**options, "target": "rv1126"}})
        done = project.orch("model", "convert", source_model(project.folder), "--step", step, "-ilab.yaml", "-on.rknn")
        assert done.returncode == 0, done.stderr
        assert b'"batch_size": 70, "epochs": 3, "optimization_level": 1' in (project.folder / "n.rknn").read_bytes()
        assert open_model(project.folder / "n.rknn").quantized

    @pytest.mark.slow
    def test_an_opset_over_12_is_refused_with_a_fix_that_works(self, project, toolchains):
        project.describe({"unused": {"command": "true"}}, toolchains=toolchains)
        convert = ["model", "convert", source_model(project.folder, 13), "--target", "rk1808", "-ilab.yaml", "-on.rknn"]
        refused, lowered = project.orch(*convert), project.orch(*convert, "--step", "opset: 12")
        assert (refused.returncode, "put the step {opset: 12} before" in refused.stderr) == (2, True)
        assert lowered.returncode == 0, lowered.stderr

    @pytest.mark.toolchain
    def test_a_pytorch_module_is_exported_to_fit(self, project, toolchains, toolchain):
        toolchain("torch")
        layers = "nn.Conv2d(3, 4, 1), nn.Hardswish(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Softmax(1)"
        project.write("net.py", f"from torch import nn\ndef make(): return nn.Sequential({layers})\n")
        project.describe({"unused": {"command": "true"}}, toolchains=toolchains)
        done = project.orch(
            "model", "convert", "net.py:make", "--shape=1,3,8,8", "--target=rk1808", "-ilab.yaml", "-on.rknn"
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("target", "given", "opset"), [("rk1808", {}, 12), ("rk1808", {"opset": 18}, 18), ("rk3588", {}, 18)]
)
def test_an_exporter_keeps_to_the_toolkits_opset_unless_given_one(target, given, opset):
    export = PlannedStep("torch-to-onnx", registry.steps()["torch-to-onnx"].options_type(**given))
    assert aim_route([export, PlannedStep("rknn", OnnxToRknn())], target, "--target")[0].options.opset == opset


@pytest.mark.parametrize(
    ("shape", "layout", "wanted"),
    [
        ((1, 32, 24, 3), None, True),
        ((1, 28, 28, 1), None, True),
        ((1, 3, 32, 3), None, False),
        ((1, 256, 1, 1), None, False),
        ((1, 512, 3, 3), None, False),
        ((1, 32, 24, 3), "nchw", False),
        ((1, 32, 24, 16), "nhwc", True),
        ((32, 24, 3), "nhwc", False),
    ],
)
def test_only_a_shape_that_ends_in_an_images_channels_is_taken_for_nhwc(shape, layout, wanted):
    assert is_nhwc(shape, layout) == wanted


@pytest.mark.toolchain
class TestToolkit2:
    SHAPE = (1, 3, 16, 12)
    WEIGHTS: ClassVar = {"w": np.random.default_rng(0).normal(0, 0.2, (8, 3, 3, 3)).astype("float32")}

    @pytest.fixture
    def model(self, project, toolchain):
        """The NPU has no Sin."""
        toolchain("rknn")
        nodes = [helper.make_node("Conv", ["x", "w"], ["c"], pads=[1] * 4), helper.make_node("Sin", ["c"], ["y"])]
        ends = {"x": ("FLOAT", ("n", *self.SHAPE[1:]))}, {"y": ("FLOAT", ("n", 8, 16, 12))}
        return save_onnx(project.folder / "net.onnx", nodes, *ends, self.WEIGHTS)

    def convert(self, project, model, *flags):
        done = project.orch("model", "convert", model, "--target", "rk3588", "--output", "net.rknn", "--json", *flags)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["steps"][0], open_model(project.folder / "net.rknn")

    def test_a_float_build_agrees_with_its_source(self, project, model):
        step, built = self.convert(project, model, "--to", "rknn")
        assert step["cosine"] > 0.9999
        assert (built.quantized, built.details["chips"]) == (False, ["rk3588"])
        assert built.inputs[0].shape == ("batch", 16, 12, 3)

    def test_an_int8_build_is_calibrated_from_images_and_analysed(self, project, model):
        from PIL import Image

        (project.folder / "images").mkdir()
        for index, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (4, 16, 12, 3), "uint8")):
            Image.fromarray(pixels).save(project.folder / f"images/{index}.png")
        options = {"calibration": "images", "accuracy_analysis": True, **NORMALISED}
        step, built = self.convert(project, model, "--step", json.dumps({"rknn": options}))
        assert built.quantized
        assert 0.99 < step["cosine"] < 0.99999
        assert {"Conv", "Sin"} <= {layer["operator"] for layer in step["details"]["layer_accuracy"]}

    def test_a_job_builds_for_its_board_which_sees_the_references_input(self, project, model, openssh):
        step = {"calibration": samples(project, 4, self.SHAPE), "rknn_batch_size": 2, **NORMALISED}
        job = {"model": model, "prepare": [{"rknn": step}], **QUICK}
        result = project.ok(job, {"board": as_board(openssh, "rk3568", SOURCE=str(model))})
        assert (result.build[0].options["target"], result.outputs[0].shape) == ("rk3568", [2, 8, 16, 12])
        assert (result.evidence.accuracy.precision, result.evidence.accuracy.cosine > 0.999) == ("int8", True)
        assert result.details["input_types"] == ["uint8"]
        assert (result.verdict.placement, result.evidence.placement.cpu_operators) == ("partial", {"Sin": 1})

    @pytest.mark.parametrize(("dtype", "quantizes"), [("FLOAT", True), ("UINT8", False)])
    def test_an_nhwc_source_is_fed_as_it_is(self, project, model, openssh, dtype, quantizes):
        nodes = [
            helper.make_node("Transpose", ["x"], ["t"], perm=[0, 3, 1, 2]),
            helper.make_node("Cast", ["t"], ["f"], to=1),
            helper.make_node("Conv", ["f", "w"], ["y"]),
        ]
        save_onnx(model, nodes, {"x": (dtype, (1, 16, 12, 3))}, {"y": ("FLOAT", (1, 8, 14, 10))}, self.WEIGHTS)
        pixels = np.random.default_rng(0).integers(0, 256, (4, 16, 12, 3), "uint8")
        np.save(project.folder / "data.npy", pixels if dtype == "UINT8" else pixels / 255)
        step = {**(NORMALISED if dtype == "FLOAT" else {}), "calibration": "data.npy" if quantizes else None}
        job = {"model": model, "prepare": [{"rknn": step}], **QUICK}
        result = project.ok(job, {"board": as_board(openssh, "rk3588", SOURCE=str(model))})
        assert (result.verdict.accuracy, result.build[0].cosine > 0.999) == ("match", True)
        assert result.build[0].details["layers_by_place"] == {"NPU": {"Conv": 1}}
        assert result.details["input_types"] == ["uint8"]

    def test_a_dynamic_build_is_calibrated_at_its_largest_shape_and_runs_at_another(self, project, model, openssh):
        ends = {"x": ("FLOAT", (1, 3, "h", "w"))}, {"y": ("FLOAT", (1, 8, "oh", "ow"))}
        save_onnx(model, [helper.make_node("Conv", ["x", "w"], ["y"])], *ends, self.WEIGHTS)
        shapes = [[1, 3, 8, 6], [[1, 3, 16, 12]]]
        step = {"calibration": samples(project, 4, self.SHAPE), "dynamic_input": shapes, "accuracy_analysis": True}
        job = {"model": model, "prepare": [{"rknn": step}], "inputs": [{"shape": shapes[0]}], **QUICK}
        result = project.ok(job, {"board": as_board(openssh, "rk3588", SOURCE=str(model))})
        assert (result.outputs[0].shape, result.verdict.placement) == ([1, 8, 6, 4], "accelerator")
        assert result.build[0].cosine > 0.999
        _, built = self.convert(project, model, "--shape=1,3,8,6", "--step", f"rknn: {{dynamic_input: {shapes}}}")
        assert built.details["dynamic_shapes"] == [[[1, 16, 12, 3]], [[1, 8, 6, 3]]]

    def test_other_arguments_reach_the_toolkit(self, project, model):
        step, _ = self.convert(project, model, "--step", "rknn: {config: {op_target: {c: cpu}}}")
        assert step["details"]["layers_by_place"] == {"CPU": {"Conv": 1, "Sin": 1}}

    @pytest.mark.parametrize(
        ("option", "said"),
        [
            ("mean: [1, 2]", "the input has 3 channels"),
            ("quantized_dtype: w8a16", "'w8a16' not support"),
            ("config: {optimisation_level: 2}", "'optimization_level'"),
            ("dynamic_input: [[1, 3, 16, 12], [1, 3, 8]]", "give a whole shape for each input"),
        ],
    )
    def test_options_that_do_not_suit_the_model_or_the_chip_are_bad_input(self, project, model, option, said):
        step = f"rknn: {{target: rk3588, calibration: {samples(project, 1, self.SHAPE)}, {option}}}"
        done = project.orch("model", "convert", model, "--step", step, "-on.rknn")
        assert (done.returncode, said in done.stderr) == (2, True)
