from pathlib import Path

import pytest

import orchestrator
from orchestrator.cli.show import show_run
from orchestrator.results.store import Store

JOBS = {"first": {"command": "true"}, "later": {"command": "true", "matrix": {"n": ["1", "2"]}}}


@pytest.mark.slow
def test_a_cut_run_names_the_jobs_that_it_missed_until_it_is_resumed(project, monkeypatch, capsys):
    add = Store.add

    def fill_the_disk(store, run_id, position, result):
        if position == 1:
            raise OSError(28, "No space left on device")
        add(store, run_id, position, result)

    project.describe(JOBS)
    with monkeypatch.context() as patch, pytest.raises(orchestrator.OrchError):
        patch.setattr(Store, "add", fill_the_disk)
        orchestrator.run(inventory=project.folder / "lab.yaml")
    cut = orchestrator.load_run()
    assert [(one.job, one.params) for one in cut.not_run] == [("later", {"n": "1"}), ("later", {"n": "2"})]
    show_run(cut, as_json=False, details=False)
    assert f"{cut.results[0].device}: not run: later n=1, later n=2\n" in capsys.readouterr().out

    whole = orchestrator.run(resume=cut.run_id)
    assert (len(whole.results), whole.not_run) == (3, [])
    assert not list(Path(whole.results[0].artifacts).parent.glob(".planned*"))
