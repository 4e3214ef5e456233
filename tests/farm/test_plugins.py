"""A worker that lacks a job's plug-in says so, and runs the other jobs."""

from tests.farm.conftest import FarmProject
from tests.plugin.support import QUICK, install
from tests.support import doubling_model


def test_only_a_worker_with_the_same_plug_in_gets_its_jobs(start_farm, monkeypatch):
    farm = start_farm("tcp")
    project = FarmProject(farm.private, farm)
    workers_site = farm.private.with_name("site")
    for name, differences in {"acme": {}, "older": {"arithmetic": ""}, "broken": {"runtime": "import sdk"}}.items():
        install(farm.private / "site", name)
        install(workers_site, name, **differences)
    farm.add_workers("bare")
    monkeypatch.setenv("PYTHONPATH", str(workers_site))
    farm.add_workers("equipped")
    monkeypatch.setenv("PYTHONPATH", str(farm.private / "site"))
    model = {"model": doubling_model(project.folder / "m.onnx"), **QUICK}
    jobs = {name: {**model, "runtime": name, "devices": "equipped"} for name in ("older", "broken")}
    jobs["acme"] = {**model, "runtime": "acme", "devices": "bare"}
    jobs["other"] = {"command": "true", "devices": "bare"}
    jobs["pooled"] = {**model, "runtime": "acme", "pool": "twins", "matrix": {"seed": [1, 2]}}
    project.describe(
        jobs, {name: {"url": "local://", "worker": name, "tags": "twins"} for name in ("bare", "equipped")}
    )

    older, broken, lacking, other, *pooled = project.results(project.begin())
    assert {one["error"]["code"] for one in (older, broken, lacking)} == {"missing-plugin"}
    assert lacking["error"]["message"] == "the worker 'bare' lacks the plug-in 'acme'"
    assert older["error"]["message"] == "the worker 'equipped' has another version of the plug-in 'older'"
    assert broken["error"]["message"].startswith(
        "on the worker 'equipped', the plug-in 'broken' (orch-broken 1) failed"
    )
    assert other["status"] == "ok"
    assert [(one["device"], one["verdict"]["accuracy"]) for one in pooled] == [("equipped", "match")] * 2
