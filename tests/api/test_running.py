import inspect
import json
import logging
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer

import orchestrator
from orchestrator import registry
from orchestrator.api import running
from orchestrator.cli.main import app
from orchestrator.runtimes.command_line import CommandLine, job_from
from orchestrator.spec.playbook import JobSpec
from tests.models.samples import PADDLE
from tests.support import LOCAL, doubling_model, stdout_of

LAB = {"devices": LOCAL}
# These flags have had another name in Python since the first release.
KEYWORDS = {"run": {"device": "devices", "job": "jobs"}, "bench": {"option": "options"}}


@pytest.fixture(autouse=True)
def _in_the_project(project, monkeypatch):
    monkeypatch.chdir(project.folder)


@pytest.mark.parametrize("name", ["run", "bench", "compare", "history", "report", "devices", "runs", "provision"])
def test_every_flag_is_a_keyword(name):
    flags = {one.opts[0].lstrip("-").replace("-", "_") for one in typer.main.get_command(app).commands[name].params}
    keywords = {
        *inspect.signature(getattr(orchestrator, name if name in orchestrator.__all__ else f"list_{name}")).parameters,
        *(JobSpec.model_fields if name == "bench" else []),
    }
    assert {KEYWORDS.get(name, {}).get(flag, flag) for flag in flags} - keywords <= {"json"}


@pytest.mark.slow
def test_mappings_serve_for_both_files_and_rows_are_flat(project):
    doubling_model(project.folder / "net.onnx")
    net = {
        "model": Path("net.onnx"),
        "launches": np.int64(1),
        "matrix": {"threads": range(1, 3), "providers": [["cpu"]]},
    }
    run = orchestrator.run({"jobs": {"net": net, "broken": {"command": "exit 1"}}}, inventory=LAB)
    rows = run.rows()
    assert [(row["job"], row["params.threads"], row["accuracy"], row["error_code"]) for row in rows] == [
        ("net", 1, "match", None),
        ("net", 2, "match", None),
        ("broken", None, "unchecked", "crashed"),
    ]
    assert (rows[0]["avg_ms"], rows[0]["params.providers"]) == (run.results[0].latency_ms.avg, '["cpu"]')
    assert {type(value) for row in rows for value in row.values()} <= {str, int, float, type(None)}
    assert len({tuple(row) for row in rows}) == 1
    assert orchestrator.list_devices(LAB)[0].facts.os == run.results[0].facts.os


@pytest.mark.parametrize(
    ("playbook", "said"),
    [
        ({"jobs": {"a": {"comand": "true"}}}, "playbook: unknown key 'comand'"),
        ({"jobs": {"a": {"command": print}}}, "playbook: a value of type builtin_function_or_method"),
        ({}, "playbook: jobs is missing"),
    ],
)
def test_a_wrong_mapping_is_bad_input(playbook, said):
    with pytest.raises(orchestrator.InputError, match=said):
        orchestrator.run(playbook, inventory=LAB)


@pytest.mark.slow
def test_a_run_from_mappings_is_rerun_and_resumed_with_the_same_mappings(project):
    playbook = {"jobs": {"fine": {"command": "true"}, "flaky": {"command": f"test -e {project.folder}/mended"}}}
    first = orchestrator.run(playbook, inventory=LAB)
    with pytest.raises(orchestrator.InputError, match="pass the same mappings"):
        orchestrator.run(rerun_failed=first)
    project.write("mended", "")
    again = orchestrator.run(playbook, inventory=LAB, rerun_failed=first)
    assert [(result.job, result.status) for result in again.results] == [("flaky", "ok")]
    assert orchestrator.run(playbook, inventory=LAB, resume=first.run_id).results == first.results


@pytest.mark.slow
def test_a_baseline_gives_a_comparison_that_is_not_stored():
    base = orchestrator.run({"jobs": {"a": {"command": "true"}}}, inventory=LAB)
    run = orchestrator.run(
        {"jobs": {"a": {"command": "false"}}}, inventory=LAB, baseline=base, threshold="3%", wait="1s"
    )
    assert (base.comparison, run.comparison.threshold, len(run.comparison.regressions)) == (None, 0.03, 1)
    assert run.model_dump() == orchestrator.load_run().model_dump()


@pytest.mark.slow
def test_a_dry_run_gives_what_the_command_prints(project):
    project.describe({"a": {"command": "true"}})
    assert orchestrator.run(dry_run=True) == json.loads(project.orch("run", "--dry-run", "--json").stdout)["plan"] != []
    assert orchestrator.list_runs() == []


@pytest.mark.parametrize("shape", ["2x3", "x=2,3", (2, 3), [[2, 3]], {"x": [2, 3]}])
def test_bench_takes_the_flags_of_inputs_as_python_would_write_them(project, shape):
    doubling_model(project.folder / "net.onnx", shape=("rows", "columns"))
    (job,) = orchestrator.bench(
        "net.onnx", device="local://", shape=shape, threads=2, options={"optimization": 1}, dry_run=True
    )
    assert job["settings"]["inputs"][0]["shape"] == [2, 3]
    assert job["settings"]["options"].items() >= {"threads": 2, "optimization": "basic"}.items()


@pytest.mark.slow
def test_bench_takes_a_kit_data_a_profile_and_no_check(project):
    project.write("kit/libextra.so", "")
    data = project.write("x.txt", "1 2 3 4")
    model = doubling_model(project.folder / "net.onnx")
    flags = {"kit": "kit", "python": sys.executable, "data": data, "profile": True, "no_check": True, "launches": 1}
    (result,) = orchestrator.bench(model, device="local://", **flags).results
    assert (result.outputs[0].mean, result.verdict.accuracy, result.profile[0].operator) == (5, "unchecked", "Mul")
    assert "libextra.so" in result.files


def test_bench_takes_a_pasted_line():
    line = f"./benchmark_bin --optimized_model_file={PADDLE}/nb/tiny.nb \\\n --warmup=7"
    (job,) = orchestrator.bench(command_line=line, device="local://", dry_run=True)
    assert (job["job"], job["runtime"], job["settings"]["warmup"]) == ("tiny", "paddle-lite", 7)


def test_progress_hears_of_each_step_and_nothing_is_printed(project, capfd):
    project.write("data", "12345")
    events = []
    run = orchestrator.run(
        {"jobs": {"a": {"command": "cat data", "files": "data"}}}, inventory=LAB, progress=events.append
    )
    assert [event.kind for event in events] == ["planned", "step", "step", "transfer", "step", "finished"]
    assert (str(events[3]), events[3].done, str(events[4])) == ("here: a: pushed 5 B", 5, "here: a: launch 1/1")
    assert (events[-1].result, stdout_of(run.results[0])) == (run.results[0], "12345")
    assert capfd.readouterr() == ("", "")


def test_a_progress_function_that_fails_is_logged_once_and_costs_no_result(caplog):
    run = orchestrator.run({"jobs": {"a": {"command": "true"}}}, inventory=LAB, progress=lambda event: 1 / 0)
    assert (run.results[0].status, caplog.text.count("ZeroDivisionError")) == ("ok", 1)


def test_verbose_shows_the_devices_commands_for_that_call_alone(capfd):
    orchestrator.run({"jobs": {"a": {"command": "true"}}}, inventory=LAB, verbose=True)
    assert "sh -s facts" in capfd.readouterr().err
    assert not logging.getLogger("orch.commands").isEnabledFor(logging.DEBUG)


@pytest.mark.slow
def test_a_sweep_with_no_scheduler_does_not_pass_through_the_farm():
    playbook = {"jobs": {"a": {"command": "true"}}}
    code = f"import sys, orchestrator; orchestrator.run({playbook}, inventory={LAB}); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert ("orchestrator.sweep" in imported, "orchestrator.farm" in imported) == (True, False)


def test_a_type_checker_sees_every_keyword_of_run():
    keywords = {*running._RunKeywords.__annotations__, "playbook", "dry_run"}
    assert keywords == set(inspect.signature(orchestrator.run).parameters)


def test_bench_needs_no_model_if_its_job_keys_say_what_to_run(project):
    doubling_model(project.folder / "net.onnx")
    for job in ({"command": "true"}, {"matrix": {"model": ["net.onnx"]}}):
        assert len(orchestrator.bench(None, device="local://", dry_run=True, **job)) == 1
    with pytest.raises(orchestrator.InputError, match="there is no model"):
        orchestrator.bench(device="local://", launches=2)


def test_numpys_numbers_serve_as_pythons(project):
    model = doubling_model(project.folder / "net.onnx")
    plain = orchestrator.bench(model, device="local://", dry_run=True, threads=2, shape=(1, 4))
    shape = tuple(np.array([1, 4]))
    assert orchestrator.bench(model, device="local://", dry_run=True, threads=np.int64(2), shape=shape) == plain


def test_an_empty_inventory_is_not_taken_for_none():
    with pytest.raises(orchestrator.InputError, match="devices"):
        orchestrator.list_devices({})


def test_a_pasted_line_goes_to_the_backend_whose_program_it_names(monkeypatch):
    other = registry.Backend(command_line=CommandLine("timer", "other", lambda *_: {"options": {"x": "1"}}))
    backends = [other, *registry.backends()]
    monkeypatch.setattr(registry, "backends", lambda: backends)
    assert job_from(["./timer", "--x=1"], None)[0]["runtime"] == "other"
    for words in (["./benchmark_bin", "--threads=2"], ["--threads=2"]):
        assert job_from(words, None)[0]["runtime"] == "paddle-lite"
    assert job_from(["timer.onnx"], None) == ({"model": "timer.onnx"}, None)
