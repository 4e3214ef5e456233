import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import orchestrator
from tests.support import doubling_model

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]


def test_the_shipped_inventory_times_mobilenet(project):
    project.folder = CHECKOUT
    done = project.orch("run", "--inventory", "lab.yaml")
    assert done.returncode == 0, done.stdout
    result = orchestrator.load_run().results[0]
    assert (result.job, result.outputs[0].shape) == ("mobilenet", [1, 1000])
    assert f"{result.latency_ms.avg:.4g}" in done.stdout
    assert "launch 3/3" in done.stderr


def test_without_a_playbook_the_smoke_test_is_planned_and_a_dry_run_touches_nothing(project):
    project.write("lab.yaml", "devices: {here: {url: local://, workdir: work}}")
    plan = json.loads(project.orch("run", "--dry-run", "--json").stdout)["plan"]
    assert [(task["job"], task["runtime"]) for task in plan] == [("mobilenet", "onnxruntime"), ("shell", "command")]
    assert "builtin:mobilenet_v1" in project.orch("run", "--dry-run").stdout
    assert not (project.folder / "work").exists()
    assert not any(Path(os.environ["ORCH_STORE"]).iterdir())


def test_bench_takes_a_job_as_flags_and_show_and_runs_find_it(project):
    doubling_model(project.folder / "net.onnx", shape=("rows", "columns"))
    flags = ["--shape", "x=2x3", "--threads", "1", "-o", "optimization=basic", "--repeats", "4", "--launches", "1"]
    done = project.orch("bench", "net.onnx", *flags, "--store", "s", "--json")
    run = json.loads(done.stdout)
    (result,) = run["results"]
    assert (run["schema"], result["device"], result["job"]) == (1, "this-machine", "net")
    assert (result["outputs"][0]["shape"], len(result["launches"][0]["samples_ms"])) == ([2, 3], 4)
    assert result["settings"]["options"].items() >= {"threads": 1, "optimization": "basic"}.items()
    assert "using this device" in done.stderr

    assert json.loads(project.orch("show", run["run_id"][:-2], "--store", "s", "--json").stdout) == run
    assert "[2, 3]" in project.orch("--store", "s", "show", "latest").stdout
    assert run["run_id"] in project.orch("runs", "--store", "s").stdout


def test_bench_fails_if_it_measured_nothing(project, android):
    done = project.orch("bench", "builtin:mobilenet_v1")
    assert done.returncode == 1
    assert "the only attached phone" in done.stderr
    assert "needs Python" in done.stdout


def test_bad_input_exits_2_and_a_failed_job_exits_1(project):
    project.describe({"[bold]job": {"command": "printf '\\033[2Jboom' >&2; false"}})
    bad = project.orch("run", "--device", "hear", "--json")
    assert (bad.returncode, json.loads(bad.stdout)["error"]["fix"]) == (2, "Did you mean 'here'?")
    failed = project.orch("run")
    assert failed.returncode == 1
    assert "here: [bold]job: crashed" in failed.stdout
    assert "\033" not in failed.stdout


def test_devices_lists_an_inventory_or_what_is_attached(project, android, dropbear):
    dropbear.stop()
    project.describe({}, {"phone": android.entry, "board": dropbear.entry})
    listing = project.orch("devices", "--inventory", "lab.yaml").stdout
    assert "android" in listing
    assert "board: unreachable" in listing
    found = json.loads(project.orch("devices", "--json").stdout)["devices"]
    assert [device["url"] for device in found] == ["local://", android.url]


def test_a_terminal_gets_live_rows(project):
    project.describe({"nap": {"command": "sleep 1"}})
    screen, terminal = pty.openpty()
    argv, env = [sys.executable, "-m", "orchestrator", "run"], {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(argv, cwd=project.folder, env=env, stdout=terminal, stderr=terminal):
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux ends a pty
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert "0/1 nap: launch 1/1" in shown.decode()
    assert "━" in shown.decode()


def test_the_python_api_benchmarks_a_model(project):
    model = doubling_model(project.folder / "net.onnx")
    run = orchestrator.bench(model, device="local://", launches=1, matrix={"threads": [1, 2]})
    assert [(result.params, result.status) for result in run.results] == [({"threads": n}, "ok") for n in (1, 2)]
    assert isinstance(run, orchestrator.Run)
    assert orchestrator.load_run(run.run_id) == run


def test_a_sweep_outlives_the_reader_of_its_progress(project):
    project.describe({name: {"command": "sleep 0.1"} for name in "abc"})
    with project.start("run") as process:
        process.stderr.close()
    assert [result.status for result in orchestrator.load_run().results] == ["ok"] * 3


def test_a_project_folder_need_not_have_a_utf8_name(project):
    project.folder /= os.fsdecode("测试".encode("gbk"))
    doubling_model(project.folder / "m.onnx")
    project.describe({"job": {"model": "m.onnx", "launches": 1}})
    assert project.orch("run", "--store", "here").returncode == 0


@pytest.mark.skipif(sys.platform == "darwin", reason="its file names are always UTF-8")
def test_a_name_that_the_locale_cannot_hold_is_explained(project, monkeypatch):
    project.describe({"任务": {"command": "true"}})
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    assert "PYTHONUTF8=1" in project.orch("run").stderr


def test_a_sweep_of_commands_imports_no_heavy_library(project, dropbear, monkeypatch):
    project.describe({"job": {"command": "true"}}, dropbear)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = {line.rpartition("|")[2].strip() for line in project.orch("run", "-i", "lab.yaml").stderr.splitlines()}
    assert "paramiko" in imported
    assert not imported & {"numpy", "onnx", "onnxruntime", "scipy", "jinja2", "adbutils", "distributed"}
