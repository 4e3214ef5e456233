import json

import pytest

import orchestrator
from tests.support import doubling_model


@pytest.fixture
def runs(project):
    model = doubling_model(project.folder / "net.onnx")
    return [orchestrator.bench(model, device="local://", launches=2, repeats=2) for _ in range(2)]


@pytest.mark.slow
def test_a_report_is_what_the_command_prints_and_a_file_names_its_format(project, runs):
    report = orchestrator.report(runs[1], baseline=runs[0], output=project.folder / "out/report.md")
    assert f"Against {runs[0].run_id}" in report
    assert report == (project.folder / "out/report.md").read_text()
    assert report == project.orch("report", "--format", "md", "--baseline", runs[0].run_id).stdout


@pytest.mark.slow
def test_a_history_is_what_the_command_prints(project, runs):
    (history,) = orchestrator.history()
    assert [point.avg_ms for point in history.points] == [run.results[0].latency_ms.avg for run in runs]
    assert [history.model_dump()] == json.loads(project.orch("history", "--json").stdout)["histories"]
    assert len(orchestrator.history(last=1)[0].points) == len(orchestrator.list_runs(limit=1)) == 1


@pytest.mark.slow
def test_a_run_is_named_by_itself_or_by_its_summary(runs):
    for name in (runs[1], orchestrator.list_runs()[0]):
        assert orchestrator.load_run(name).run_id == runs[1].run_id
        assert runs[1].run_id in orchestrator.report(name, format="csv")


@pytest.mark.slow
def test_a_number_that_no_flag_takes_is_refused(runs):
    for call in (
        lambda: orchestrator.history(last=0),
        lambda: orchestrator.list_runs(limit=-1),
        lambda: orchestrator.compare(*runs, threshold=-1),
    ):
        with pytest.raises(orchestrator.InputError):
            call()
