"""An emulated aarch64 board."""

from tests.backends.paddle.support import MODELS, RUNS, STAND_IN
from tests.models.samples import cnn


def test_the_agent_runs_a_real_model_and_its_outputs_match_the_hosts(project, start_arm):
    job = {"model": cnn(project.folder / "net.onnx"), "launches": 1, "warmup": 1, "repeats": 2}
    result = project.ok(job, start_arm("aarch64 with Python"))
    assert (result.facts.abi, result.verdict.accuracy, result.verdict.placement) == ("arm64", "match", "cpu")


def test_a_busybox_board_gets_the_arm64_build_of_a_paddle_lite_tree(project, start_arm):
    project.write("lite/build.lite.linux.armv8.gcc/bin/benchmark_bin", STAND_IN.read_bytes(), 0o755)
    project.write("lite/build.lite.linux.armv7hf.gcc/bin/benchmark_bin", "#!/bin/sh\nexit 1\n", 0o755)
    kit = {"root": "lite", "files": [RUNS / "ok_combined.out"], "env": {"REPLAY": "ok_combined"}}
    board = {"board": {**start_arm("aarch64").entry, "kit": "lite"}}
    result = project.ok({"model": MODELS / "tiny", "launches": 1, "check": False}, board, kits={"lite": kit})
    assert result.facts.abi == "arm64"
