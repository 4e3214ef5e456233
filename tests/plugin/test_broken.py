"""A plug-in that fails to load is reported by name, and stops only the jobs that need it."""

import json

import pytest

import orchestrator
from orchestrator import registry
from tests.plugin.support import QUICK, RUNTIME, install
from tests.support import doubling_model

IMPORTS_TOO_MUCH = "import acme_sdk"
TRUE = {"command": "true"}


def record(fields):
    return f"from orchestrator.plugin import *\nBACKEND = Backend({fields})"


@pytest.fixture
def model(project):
    return doubling_model(project.folder / "m.onnx")


@pytest.mark.parametrize(
    ("modules", "cause"),
    [
        ({"__init__": IMPORTS_TOO_MUCH}, "No module named 'acme_sdk'"),
        ({"__init__": "def ("}, "SyntaxError"),
        ({"__init__": "raise SystemExit('no licence')"}, "no licence"),
        ({"__init__": "BACKEND = {}"}, "acme:BACKEND is not a Backend"),
        ({"__init__": record("steps=[1]")}, "AttributeError"),
        ({"__init__": record("runtimes={'command': 'acme:X'}")}, "the runtime 'command' already comes from"),
        ({"__init__": record("runtimes={'Acme': 'acme:X'}")}, "'Acme' is not in lower case"),
        ({"__init__": record("device_modules=['acme.sdk']")}, "'acme.sdk' is not the name of a top-level module"),
        ({"runtime": IMPORTS_TOO_MUCH}, "No module named 'acme_sdk'"),
        ({"runtime": "class Twice: ..."}, "Twice needs name = 'acme'"),
    ],
)
def test_it_fails_its_own_job_and_no_other(project, plug_in, model, modules, cause):
    plug_in("acme", **modules)
    own, other = project.run({"own": {"model": model, "runtime": "acme", "options": {"factor": 2}}, "other": TRUE})
    assert (own.runtime, own.status, own.error.code, other.status) == ("acme", "failed", "missing-plugin", "ok")
    assert own.error.message.startswith("the plug-in 'acme' (orch-acme 1) failed to load: ")
    assert cause in own.error.message


def test_so_does_whatever_else_it_might_have_added(project, plug_in, model):
    plug_in("acme", __init__=IMPORTS_TOO_MUCH)
    jobs = {
        "runtime": {"model": model, "runtime": "acme-lite"},
        "step": {"model": model, "prepare": [{"stamp": {"text": "x"}}]},
        "format": {"model": project.write("m.acme", "weights")},
        "built-in model": {"model": "builtin:acmenet"},
    }
    jobs = {name: {**job, "devices": "here"} for name, job in jobs.items()} | {"accelerator": TRUE}
    devices = {"here": "local://", "npu": {"url": "local://", "accelerator": "acme_npu"}}
    results = project.run(jobs, devices, toolchains={"acme-sdk": project.folder})
    assert [(one.device, one.job) for one in results if one.status == "ok"] == [("here", "accelerator")]
    failed = [one for one in results if one.status != "ok"]
    assert [one.job for one in failed] == list(jobs)
    for one in failed:
        assert one.error.message.startswith(f"no {one.job} is called") and "the plug-in 'acme'" in one.error.message


@pytest.mark.slow
def test_its_options_do_not_stop_the_other_runtimes_of_a_matrix(project, plug_in, model):
    plug_in("acme", __init__=IMPORTS_TOO_MUCH)
    job = {"model": model, "matrix": {"runtime": ["acme", "onnxruntime"]}, "options": {"factor": 2}, **QUICK}
    assert [one.status for one in project.run({"job": job})] == ["failed", "ok"]


@pytest.mark.parametrize(
    ("keys", "meant"),
    [
        ({"runtime": "onnxruntme"}, "onnxruntime"),
        ({"prepare": ["simplfy"]}, "simplify"),
        ({"matrix": {"runtime": ["acme", "onnxruntime"]}, "options": {"thread": 2}}, "threads"),
    ],
)
def test_it_hides_no_slip_of_the_pen(project, plug_in, model, keys, meant):
    plug_in("acme", __init__=IMPORTS_TOO_MUCH)
    with pytest.raises(orchestrator.InputError, match=f"Did you mean '{meant}'"):
        project.run({"job": {"model": model, **keys}})


def test_a_format_may_name_a_runtime_that_is_not_installed(project, plug_in):
    read = "lambda file: Model('acme', file.path, {'m': file.path})"
    plug_in("acme", __init__=record(f"formats=[Format('acme', 'absent', [Reader('a model', {read}, ('.acme',))])]"))
    assert registry.failures() == {}
    assert (
        project.result({"model": project.write("m.acme", "x")}).error.message == "no plug-in adds the runtime 'absent'"
    )


def test_a_step_may_name_a_toolchain_that_is_not_installed(project, plug_in, model):
    plug_in("acme", __init__=record("steps=[Step('stamp', 'onnx', 'onnx', Tool('absent', 'acme.work:stamp', ()))]"))
    own, other = project.run({"own": {"model": model, "prepare": ["stamp"]}, "other": TRUE})
    assert "no plug-in adds the toolchain 'absent'" in own.error.message and other.status == "ok"


def test_a_bug_in_one_that_loaded_is_not_blamed_on_orch(project, plug_in, model):
    plug_in("acme", runtime=RUNTIME.format(name="acme").replace("self.name", "self.nme"))
    error = project.result({"model": model, "runtime": "acme"}).error
    assert error.message.startswith("the plug-in 'acme' failed: AttributeError")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["model convert m.onnx --step stamp --output out.onnx", "toolchain install sdk"])
def test_a_command_that_needs_it_says_so(project, model, monkeypatch, command):
    install(project.folder / "site", "acme", __init__=IMPORTS_TOO_MUCH)
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"))
    done = project.orch(*command.split())
    assert done.returncode and "the plug-in 'acme'" in done.stderr.partition("error: ")[2]


@pytest.mark.slow
def test_the_command_warns_once_and_the_doctor_lists_each(project, monkeypatch):
    install(project.folder / "site", "acme", __init__=IMPORTS_TOO_MUCH)
    install(project.folder / "site", "later", runtime=IMPORTS_TOO_MUCH)
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"))
    project.describe({"job": TRUE})
    run = project.orch("run")
    assert (run.returncode, run.stderr.count("warning: the plug-in 'acme'")) == (0, 1)
    checks = json.loads(project.orch("doctor", "--json").stdout)["devices"][0]["checks"]
    fixes = [one["fix"] for one in checks if (one["name"], one["status"]) == ("plug-in", "warning")]
    assert fixes == [f"Mend, upgrade or uninstall orch-{name} 1." for name in ("acme", "later")]
