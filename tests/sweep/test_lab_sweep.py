"""Whole sweeps on the real daemons."""

import json

import numpy as np
import onnxruntime

from orchestrator.backends.onnx.builtin import mobilenet_v1
from tests.faults.support import HOLD, let_go, noted, started
from tests.support import eventually, stdout_of


def test_one_playbook_runs_on_a_phone_and_two_boards(project, android, dropbear, openssh):
    image = np.random.default_rng(1).random((1, 3, 224, 224), dtype="float32")
    np.save(project.folder / "image.npy", image)
    project.write("bundle/run.sh", "echo '{\"answer\": 42}' >out.json")
    jobs = {
        "mobilenet": {"model": "builtin:mobilenet_v1", "inputs": [{"data": "image.npy"}], "repeats": 2, "launches": 1},
        "custom": {"runtime": "command", "files": ["bundle"], "command": "sh bundle/run.sh", "collect": ["out.json"]},
    }
    project.describe(jobs, {device.kind: device.entry for device in (android, dropbear, openssh)})

    first = project.orch("run", "--inventory", "lab.yaml", "--json")
    assert first.returncode == 0, first.stdout
    results = json.loads(first.stdout)["results"]
    assert [result["status"] for result in results] == ["skipped", "skipped", "ok", "ok", "ok", "ok"]
    assert "needs Python" in results[0]["error"]["message"]
    (expected,) = onnxruntime.InferenceSession(mobilenet_v1()).run(None, {"image": image})
    np.testing.assert_array_equal(np.load(f"{results[2]['artifacts']}/output-0.npy"), expected)
    for result in results[2:]:
        assert result["bytes_pushed"] > 0
    for result in results[3:]:
        assert json.loads((project.folder / result["artifacts"] / "out.json").read_text()) == {"answer": 42}

    second = json.loads(project.orch("run", "--inventory", "lab.yaml", "--json").stdout)["results"]
    assert [(result["status"], result["bytes_pushed"]) for result in second[2:]] == [("ok", 0)] * 4


def test_devices_run_in_parallel_and_each_runs_one_job_at_a_time(project, android, dropbear):
    # Each job fails if its device is in use, and the first on each is held until both have started.
    job = noted("$ORCH_OPT_N", f"mkdir ../../busy || exit; {HOLD}; rmdir ../../busy")
    project.describe({"meet": {**job, "matrix": {"n": [1, 2]}}}, {"phone": android.entry, "board": dropbear.entry})
    process = project.start("run", "--json")
    eventually(lambda: started(android) == started(dropbear) == ["1"])
    let_go(android)
    let_go(dropbear)
    assert [result["status"] for result in json.loads(process.communicate()[0])["results"]] == ["ok"] * 4


def test_a_dead_device_costs_only_its_own_jobs(project, dropbear, openssh):
    dropbear.stop()
    jobs = {name: {"command": f"echo {name}"} for name in "ab"}
    results = project.run(jobs, {"dead": dropbear.entry, "alive": openssh.entry})
    assert [result.error.code for result in results if result.device == "dead"] == ["unreachable"] * 2
    assert [stdout_of(result) for result in results if result.device == "alive"] == ["a\n", "b\n"]


def test_a_device_lost_in_the_middle_of_a_job_is_not_a_success(project, any_device):
    project.describe({"job": {"command": "sleep 301"}}, {"lost": {**any_device.entry, "reconnect": 0}})
    process = project.start("run", "--json")
    eventually(lambda: "sleep 301" in any_device.processes())
    any_device.stop()
    (result,) = json.loads(process.communicate()[0])["results"]
    assert (process.returncode, result["error"]["code"]) == (1, "unreachable")
