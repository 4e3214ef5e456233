"""Sweeps through a real scheduler and real worker processes."""

import hashlib
import json
import os
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests.backends.ascend.conftest import install
from tests.farm.conftest import FarmProject
from tests.faults.support import codes, on_a_small_host
from tests.support import doubling_model, eventually, workdir_of
from tests.upkeep.support import diary, note, with_keys

# Logs each start, and runs until the test lets it end. Both files are in the device's workdir.
GATED = 'echo "$N" >>../../starts; until [ -e ../../go ]; do sleep 0.1; done; echo done'
TWO_PCS = {name: {"url": "local://", "worker": name} for name in ("north", "south")}


def gated(count, **more):
    return {f"job-{number}": {"command": GATED, "env": {"N": number}, **more} for number in range(count)}


def starts(device):
    log = workdir_of(device) / "starts"
    return log.read_text().split() if log.exists() else []


def let_go(device):
    (workdir_of(device) / "go").touch()


def stdout(result):
    return Path(result["artifacts"], "launch-1/stdout.log").read_text()


@pytest.fixture
def meter(farm):
    """A way to the scheduler that counts what the controller sends."""

    def copy(source, sink, sizes):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sizes.append(len(data))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", farm.port)) as scheduler:
                threading.Thread(target=copy, args=(self.request, scheduler, server.sent), daemon=True).start()
                copy(scheduler, self.request, [])

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads, server.sent, server.address = True, [], f"tcp://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_a_killed_worker_moves_or_fails_only_its_own_jobs(farm, controller, android, dropbear):
    (doomed,) = farm.add_workers("doomed")
    devices = {"phone": {**android.entry, "worker": "north"}, "board": {**dropbear.entry, "worker": "doomed"}}
    jobs = {"early": {"command": "true"}, "shared": {"command": GATED, "pool": "*", "matrix": {"seed": [1, 2, 3]}}}
    controller.describe(jobs, devices)
    process = controller.begin()
    eventually(lambda: all((workdir_of(device) / "starts").exists() for device in (android, dropbear)), 90)
    doomed.kill()
    let_go(android)
    results = controller.results(process)
    assert [(one["job"], one["device"], one["status"]) for one in results] == [
        ("early", "phone", "ok"),
        ("early", "board", "ok"),
        *[("shared", "phone", "ok")] * 3,
    ]
    assert (workdir_of(android) / "starts").read_text() == "\n" * 3


def test_a_file_that_is_overwritten_on_the_controller_fails_its_job(controller, dropbear):
    data = controller.write("data", "planned")
    jobs = {**gated(1), "later": {"command": "cat data", "files": "data"}}
    controller.describe(jobs, {"board": {**dropbear.entry, "worker": "north"}})
    process = controller.begin()
    eventually(lambda: starts(dropbear), 90)
    data.write_text("another")
    let_go(dropbear)
    assert [one["error"] and one["error"]["code"] for one in controller.results(process)] == [None, "file-changed"]


def test_jobs_that_only_a_lost_or_absent_worker_could_run_fail(farm, controller, dropbear):
    (doomed,) = farm.add_workers("lonely")
    controller.describe(
        gated(2), {"a": {**dropbear.entry, "worker": "lonely"}, "b": {"url": "local://", "worker": "x"}}
    )
    process = controller.begin()
    eventually(lambda: starts(dropbear), 90)
    doomed.kill()
    errors = [result["error"] for result in controller.results(process)]
    assert process.returncode == 1
    assert [error["code"] for error in errors] == ["unreachable"] * 4
    assert "'lonely'" in errors[0]["message"]
    assert "north, south" in errors[1]["message"]


def test_a_file_crosses_once_for_each_pc_and_artefacts_come_back(controller, meter):
    data = os.urandom(9 << 20)  # more than one chunk
    controller.write("data.bin", data)
    controller.write("tools/say", '#!/bin/sh\necho "$PC"\n', 0o755)
    job = {"files": "data.bin", "command": f"test ! -e {controller.folder} && ./say && sha256sum <data.bin"}
    back = {"files": "data.bin", "command": "true", "collect": "data.bin", "devices": "south"}
    devices = {**TWO_PCS, "twin": {**TWO_PCS["north"], "workdir": "~/twin"}}
    controller.describe({"sum": job, "back": back}, devices, kits={"k": "tools"}, defaults={"kit": "k"})
    *sums, returned = controller.all_ok(address=meter.address)
    digest = hashlib.sha256(data).hexdigest()
    assert [stdout(result).split()[:2] for result in sums] == [[pc, digest] for pc in ("north", "south", "north")]
    assert Path(returned["artifacts"], "data.bin").read_bytes() == data
    assert (controller.folder / "store/files" / digest).read_bytes() == data
    assert 2 < sum(meter.sent) / len(data) < 2.2
    meter.sent.clear()
    controller.all_ok("--job", "sum", address=meter.address)
    assert sum(meter.sent) / len(data) < 0.2


def test_a_reference_model_travels_to_the_lab_pc(controller):
    model = doubling_model(controller.folder / "m.onnx")
    reference = doubling_model(controller.folder / "original/r.onnx", save_as_external_data=True, size_threshold=0)
    job = {"model": model, "launches": 1, "check": {"reference": reference}}
    controller.describe({"net": job}, {"north": TWO_PCS["north"]})
    (result,) = controller.all_ok()
    assert result["verdict"]["accuracy"] == "match"
    assert result["evidence"]["accuracy"]["reference"] == "r.onnx on the host's CPU"


def test_a_saved_set_and_a_value_travel_to_the_lab_pc(controller):
    model = doubling_model(controller.folder / "m.onnx", (1, "n"))
    (controller.folder / "set").mkdir()
    np.save(controller.folder / "set/input_0.npy", [[1.0, 2.0]])
    np.save(controller.folder / "set/output_0.npy", [[2.0, 4.0]])
    variants = {"saved": {"inputs": [{"data": "set"}]}, "filled": {"dims": {"n": 5}, "inputs": [{"value": 4}]}}
    controller.describe(
        {"net": {"model": model, "launches": 1, "matrix": {"variant": variants}}}, {"north": TWO_PCS["north"]}
    )
    saved, filled = controller.all_ok()
    assert (saved["verdict"]["accuracy"], saved["evidence"]["accuracy"]["reference"]) == ("match", "the golden files")
    assert (filled["outputs"][0]["shape"], filled["outputs"][0]["mean"]) == ([1, 5], 8)


def test_each_model_is_built_once_and_builds_spread(controller, tmp_path):
    log = tmp_path / "built"
    # Each build waits for the other, so they end only if they run on both workers at once.
    controller.write(
        "edit.py",
        f"""import os, time
def edit(model, name):
    path = os.path.join({str(tmp_path)!r}, "built")
    with open(path, "a") as log:
        print(os.environ["PC"], file=log)
    while len(open(path).readlines()) < 2:
        time.sleep(0.05)
    model.doc_string = name
""",
    )
    model = doubling_model(controller.folder / "m.onnx", save_as_external_data=True, size_threshold=0)

    def job(name, *devices):
        step = {"python": {"function": "edit.py:edit", "arguments": {"name": name}, "timeout": 90}}
        return {"model": "m.onnx", "prepare": [step], "launches": 1, "repeats": 2, "devices": devices}

    controller.describe({"first": job("a", "north"), "second": job("b", "north", "south")}, TWO_PCS)
    results = controller.all_ok()
    assert {(one["verdict"]["accuracy"], one["settings"]["model"]) for one in results} == {("match", str(model))}
    assert sorted(log.read_text().split()) == ["north", "south"]
    assert all(result["build"][0]["cached"] for result in controller.all_ok("--job", "second"))


def test_a_failed_build_is_the_jobs_error_with_its_log_in_the_store(controller):
    controller.write("edit.py", "def edit(model):\n    raise ValueError('no such layer')\n")
    doubling_model(controller.folder / "m.onnx")
    controller.describe({"job": {"model": "m.onnx", "prepare": [{"python": "edit.py:edit"}]}}, TWO_PCS)
    for result in controller.results(controller.begin()):
        assert result["error"]["code"] == "build-failed"
        assert "no such layer" in Path(result["artifacts"], "python.log").read_text()


def test_resume_adopts_the_job_of_a_killed_controller_with_that_pcs_own_key(farm, controller, dropbear, lab):
    shutil.copy(lab.client_key, farm.home("south") / "key")
    controller.describe(gated(2), {"board": {**dropbear.entry, "identity_file": "~/key", "worker": "south"}})
    process = controller.begin()
    eventually(lambda: starts(dropbear), 90)
    process.kill()
    process.communicate()
    let_go(dropbear)
    assert [stdout(result) for result in controller.all_ok("--resume", "latest")] == ["done\n"] * 2
    assert starts(dropbear) == ["0", "1"]


def test_ctrl_c_stops_the_job_frees_the_device_and_keeps_what_finished(controller, dropbear):
    controller.describe({"quick": {"command": "true"}, **gated(1)}, {"board": {**dropbear.entry, "worker": "north"}})
    process = controller.begin()
    eventually(lambda: starts(dropbear), 90)
    process.send_signal(signal.SIGINT)
    run = json.loads(process.communicate()[0])
    assert (process.returncode, [result["job"] for result in run["results"]]) == (130, ["quick"])
    eventually(lambda: not any("launch.sh" in command for command in dropbear.processes()))
    let_go(dropbear)
    controller.all_ok("--wait", "0")


def test_tls_comes_from_dasks_configuration_and_a_dead_scheduler_ends_the_run(
    start_farm, controller, tmp_path, monkeypatch
):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=lab -days 1"
    subprocess.run([*request.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    tls = {"ca-file": cert, **{role: {"key": key, "cert": cert} for role in ("scheduler", "worker", "client")}}
    config = controller.write(
        tmp_path / "dask.yaml", {"distributed": {"comm": {"require-encryption": True, "tls": tls}}}
    )
    monkeypatch.setenv("DASK_CONFIG", str(config))
    secure = start_farm("tls")
    secure.add_workers("north")
    controller.describe({"quick": {"command": "true"}, **gated(1)}, {"pc": TWO_PCS["north"]})
    process = controller.begin(address=secure.address)
    eventually((secure.home("north") / ".orch/starts").exists, 90)
    secure.scheduler.kill()
    assert [result["status"] for result in controller.results(process)] == ["ok", "failed"]
    monkeypatch.delenv("DASK_CONFIG")
    refused = controller.orch("run", "--scheduler", secure.address)
    assert (refused.returncode, "certificates" in refused.stderr) == (2, True)


def test_atc_runs_on_a_pc_that_has_it_and_else_on_the_controller(start_farm, project, monkeypatch):
    with_atc, at_home = (install(project.folder / name, "atc") for name in ("pc-cann", "controller-cann"))
    farm = start_farm("tcp")
    farm.add_workers("bare")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(with_atc.root / "bin"), prepend=":")
        (equipped,) = farm.add_workers("equipped")
    monkeypatch.setenv("PATH", str(at_home.root / "bin"), prepend=":")
    controller = FarmProject(farm.private, farm)
    doubling_model(controller.folder / "m.onnx", (1, 3, 2, 2))
    controller.write("aipp.cfg", "aipp_op {}")

    def build(chip):
        step = {"atc": {"target": chip, "flags": {"insert_op_conf": "aipp.cfg"}}}
        device = {"url": "local://", "worker": "bare", "accelerator": "huawei_ascend_npu"}
        controller.describe({"job": {"model": "m.onnx", "prepare": [step]}}, {"atlas": device})
        (result,) = controller.results(controller.begin())
        assert [step["step"] for step in result["build"]] == ["atc"], result["error"]

    build("310P3")
    (call,) = with_atc.atc_calls
    assert (Path(call.partition("--insert_op_conf=")[2]).is_relative_to(farm.home("equipped")), at_home.atc_calls) == (
        True,
        [],
    )
    equipped.kill()
    build("310B4")
    assert len(at_home.atc_calls) == 1


def test_a_workers_device_is_set_up_and_torn_down_there_after_an_interrupt(controller, android):
    upkeep = {key: note(android, key) for key in ("setup", "teardown")}
    controller.describe(gated(1), with_keys(android, worker="north", **upkeep))
    with controller.begin() as process:
        eventually(lambda: starts(android))
        process.send_signal(signal.SIGINT)
        assert (process.wait(), diary(android)) == (130, ["setup", "teardown"])


def test_a_workers_jobs_do_not_inherit_sudos_password(controller):
    board = {"url": "local://", "worker": "north", "sudo_password_env": "PC"}
    controller.describe({"job": {"command": "echo ${PC:-hidden}"}}, {"a": board, "b": TWO_PCS["south"]})
    assert [stdout(result) for result in controller.all_ok()] == ["hidden\n"] * 2


def test_the_controller_builds_an_environment_and_a_lab_pc_pushes_it(provisioned, controller):
    shutil.copytree(provisioned, controller.folder / "cache/environments", copy_function=os.link)
    job = {"model": doubling_model(controller.folder / "net.onnx"), "launches": 1}
    controller.describe({"job": job}, {"north": {**TWO_PCS["north"], "provision": "always"}})
    (result,) = controller.all_ok()
    assert (result["environment"], result["verdict"]["accuracy"]) == ("provisioned", "match")


def test_a_secret_comes_from_the_controller_and_stays_on_no_disk(controller, farm, monkeypatch):
    monkeypatch.setenv("TOKEN", "hf_9fKq2LxZ")
    job = {"command": 'echo "$TOKEN"; echo "$TOKEN" | tr a-z A-Z', "secret_env": "TOKEN", "devices": "north"}
    controller.describe({"job": job}, TWO_PCS)
    (result,) = controller.all_ok()
    assert stdout(result) == "***\nHF_9FKQ2LXZ\n"
    files = [path for path in farm.private.parent.rglob("*") if path.is_file()]
    assert [path for path in files if b"hf_9fKq2LxZ" in path.read_bytes()] == []


def test_a_lab_pc_pairs_a_suspect_with_files_that_only_the_controllers_store_has(controller):
    job = {"command": "sh job.sh", "files": "job.sh", "launches": 2}
    controller.describe({"job": job}, {"north": TWO_PCS["north"]})
    controller.write("job.sh", "sleep 0.05")
    controller.all_ok()
    controller.write("job.sh", "sleep 0.6")
    (result,) = controller.all_ok("--baseline", "latest", "--threshold", "100%")
    assert max(result["pairing"]["base_ms"]) < 600 <= min(result["pairing"]["new_ms"]) + 10


def test_files_too_large_for_the_controller_fail_only_their_job_and_leave_its_logs(controller, lab):
    large = {"command": "echo said; head -c 12000000 /dev/zero >out", "collect": "out"}
    controller.describe({"large": large, "last": {"command": "true"}}, {"north": TWO_PCS["north"]})
    script = f"{{run}} --scheduler {controller.farm.address} >run.json; cat disk/runs/*/*-large/*/stdout.log"
    done = on_a_small_host(controller, lab, script)
    results = json.loads((controller.folder / "run.json").read_text())["results"]
    assert (codes(results), done.stdout) == (["no-space", "ok"], "said\n")
