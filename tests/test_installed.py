"""Whole jobs in the lab, by the `orch` that $ORCH_TEST_COMMAND names. `make test-wheel` names the wheel's."""

import json
import os
import subprocess

from tests.backends.paddle.support import NB, RUNS, STAND_IN, TINY_OF_ONES


def result_of(project):
    command = os.environ.get("ORCH_TEST_COMMAND")
    argv = [command, "run", "--json"] if command else project.argv("run", "--json")
    done = subprocess.run(argv, cwd=project.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (result,) = json.loads(done.stdout)["results"]
    return result


def test_an_onnx_model_is_built_and_runs_over_ssh(project, openssh, python37):
    job = {"model": "builtin:mobilenet_v1", "prepare": ["simplify"], "launches": 1, "warmup": 1, "repeats": 2}
    project.describe({"net": job}, {"board": {**openssh.entry, "python": str(python37)}})
    result = result_of(project)
    assert (result["verdict"]["accuracy"], result["outputs"][0]["shape"]) == ("match", [1, 1000])


def test_a_kits_program_runs_over_adb(project, android):
    outputs = " ".join(map(str, TINY_OF_ONES))
    kit = {"files": [STAND_IN, RUNS / "ok_nb.out"], "env": {"REPLAY": "ok_nb", "OUTPUT_VALUES": outputs}}
    job = {"model": NB / "tiny.nb", "launches": 1, "check": {"golden": project.write("y.txt", outputs)}}
    project.describe({"net": job}, {"phone": {**android.entry, "kit": "paddle"}}, kits={"paddle": kit})
    result = result_of(project)
    assert (result["runtime"], result["verdict"]["accuracy"]) == ("paddle-lite", "match")
