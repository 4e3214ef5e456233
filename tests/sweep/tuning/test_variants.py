from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from orchestrator import registry
from orchestrator.models.model import Model
from orchestrator.models.reading.opening import open_model
from orchestrator.results.types import Facts
from orchestrator.runtimes.candidates import ModelOnDevice
from orchestrator.spec.playbook import load_playbook
from orchestrator.sweep.planning.lookup import device_at
from orchestrator.sweep.tuning.variants import placings, variants_for
from tests.support import doubling_model

BOARD = Facts(os="linux", abi="arm64", cores=1, workdir="/")
PHONE = BOARD.model_copy(update={"os": "android", "abi": "arm64-v8a"})
PROGRAMS = ["benchmark_model", "benchmark_bin", "onnxruntime_perf_test"]


@pytest.fixture
def offered(tmp_path):
    """The names of the variants for a case. Each must have options that its runtime accepts."""
    np.save(tmp_path / "samples.npy", np.ones((1, 4)))
    model = open_model(doubling_model(tmp_path / "m.onnx"))
    usual = ModelOnDevice(model, device_at("ssh://pi@127.0.0.1"), BOARD, calibration=str(tmp_path / "samples.npy"))

    def names(runtimes=(), quantized=False, **changes):
        case = replace(usual, **{"model": replace(model, quantized=quantized), **changes})
        variants = variants_for(case, runtimes, pytest.fail)
        for cell in load_playbook({"jobs": {str(at): one.job_keys for at, one in enumerate(variants)}}).cells:
            registry.runtime(cell.spec.runtime).options_type.parse(cell.options, Path())
        assert len({str(one.params) for one in variants}) == len(variants)
        return {" ".join(one.family) for one in variants}

    return names


@pytest.mark.parametrize(
    ("case", "added"),
    [
        (
            {"facts": BOARD.model_copy(update={"soc": "rk3588"})},
            {f"rknn npu-{precision}{cores}" for precision in ("fp16", "int8") for cores in ("", "-3-cores")},
        ),
        ({"facts": BOARD.model_copy(update={"soc": "rk3566"})}, {"rknn npu-fp16", "rknn npu-int8"}),
        ({"facts": BOARD.model_copy(update={"soc": "tegra234"})}, {"onnxruntime cuda", "onnxruntime tensorrt"}),
        ({"facts": BOARD.model_copy(update={"os": "macos"})}, {"onnxruntime coreml"}),
        ({"accelerators": ["huawei_ascend_npu"]}, {"ascend npu-fp16", "ascend npu-float"}),
        ({"facts": BOARD.model_copy(update={"abi": "x86_64"})}, {"onnxruntime int8-7bit"}),
        ({"facts": PHONE}, set()),
        (
            {"facts": PHONE, "kit": PROGRAMS, "accelerators": ["huawei_kirin_npu"]},
            {"onnxruntime nnapi", "onnxruntime xnnpack"}
            | {f"litert {name}" for name in ("gpu-fp16", "gpu-float", "nnapi", "nnapi-int8")}
            | {f"paddle-lite {name}" for name in ("float", "fp16", "gpu-fp16", "huawei_kirin_npu")},
        ),
    ],
)
def test_a_device_gets_the_candidates_of_its_own_hardware(offered, case, added):
    assert offered(**case) - offered() == added


def test_a_model_gets_only_what_can_be_made_from_it(offered):
    mac = BOARD.model_copy(update={"os": "macos"})
    compiled = offered(model=Model("coreml", Path("m.mlpackage"), {}), facts=mac)
    assert compiled == {f"coreml {name}" for name in ("as-given", "all", "cpu", "gpu", "ne")}


def test_there_is_no_static_int8_without_samples(offered):
    assert offered() - offered(calibration=None) == {"onnxruntime int8", "litert int8"}


def test_a_quantized_model_is_not_rounded_again(offered):
    assert offered(["onnxruntime"], quantized=True) == {"onnxruntime as-given", "onnxruntime quantized"}


def test_naming_a_runtime_leaves_its_candidates_and_the_model_as_given(offered):
    assert offered(["ncnn"]) == {"onnxruntime as-given", "ncnn float", "ncnn fp16"}


@pytest.mark.parametrize(
    ("clocks", "expected"),
    [
        ([2000], [(1, None)]),
        ([2000] * 6, [(4, None), (1, None), (2, None), (6, None)]),
        ([1000, 1000, 2000, 3000], [(2, None), (1, None), (4, None), (2, [2, 3]), (1, [3])]),
    ],
)
def test_threads_and_cores_follow_the_devices_clusters(clocks, expected):
    facts = BOARD.model_copy(update={"cores": len(clocks), "core_mhz": clocks})
    assert [(one["threads"], one.get("cores")) for one in placings(facts)] == expected
