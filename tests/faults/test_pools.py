"""Twin devices that share a list of jobs."""

import pytest

from tests.faults.support import assert_tidy, codes, held, let_go, started


@pytest.fixture
def twins(start_device):
    return {name: start_device("dropbear") for name in ("left", "right")}


def describe(project, twins, count):
    job = {**held("n$ORCH_OPT_N"), "pool": "twin", "matrix": {"n": list(range(count))}}
    devices = {name: {**twin.entry, "tags": ["twin"], "reconnect": 0} for name, twin in twins.items()}
    project.describe({"job": job}, {**devices, "outsider": "local://"})


def holding_one(run, twins):
    """The name of the twin that has a job, and the other's."""
    run.until(lambda: any(map(started, twins.values())))
    return sorted(twins, key=lambda name: not started(twins[name]))


def test_each_job_runs_once_on_whichever_twin_is_free(project, sweep, twins):
    describe(project, twins, 5)
    run = sweep().until(lambda: all(map(started, twins.values())))
    let_go(twins["right"])
    run.until(lambda: len(started(twins["right"])) == 4)
    let_go(twins["left"])
    results = run.results()
    assert [(result["pool"], result["params"]["n"]) for result in results] == [("twin", n) for n in range(5)]
    for name, twin in twins.items():
        assert [f"n{result['params']['n']}" for result in results if result["device"] == name] == started(twin)


def test_a_lost_twins_jobs_move_to_the_other(project, sweep, twins):
    describe(project, twins, 3)
    run = sweep().until(lambda: all(map(started, twins.values())))
    twins["left"].stop()
    let_go(twins["right"])
    assert [result["device"] for result in run.results()] == ["right"] * 3


def test_when_every_twin_is_lost_each_job_still_gets_one_result(project, sweep, twins):
    describe(project, twins, 3)
    run = sweep().until(lambda: all(map(started, twins.values())))
    for twin in twins.values():
        twin.stop()
    assert codes(run.results(1)) == ["unreachable"] * 3


def test_no_job_waits_for_a_twin_that_another_run_holds(project, sweep, twins):
    describe(project, twins, 2)
    sweep("--device", "left").until(lambda: started(twins["left"]))
    run = sweep().until(lambda: started(twins["right"])).until_it_says("left: held by")
    let_go(twins["right"])
    assert [result["device"] for result in run.results()] == ["right"] * 2


def test_a_resumed_job_stays_on_its_twin(project, sweep, twins):
    describe(project, twins, 1)
    first = sweep()
    busy, idle = holding_one(first, twins)
    first.kill()
    let_go(twins[busy])
    assert [result["device"] for result in sweep("--resume", "latest").results()] == [busy]
    assert (started(twins[busy]), started(twins[idle])) == (["n0"], [])
    assert_tidy(twins[busy])


def test_a_resumed_job_moves_if_its_twin_is_gone(project, sweep, twins):
    describe(project, twins, 1)
    first = sweep()
    busy, idle = holding_one(first, twins)
    first.kill()
    twins[busy].stop()
    resumed = sweep("--resume", "latest").until(lambda: started(twins[idle]))
    let_go(twins[idle])
    assert [result["device"] for result in resumed.results()] == [idle]
