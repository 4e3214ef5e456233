"""Other work on the device: the arithmetic on written rows, and real jobs beside real load."""

import os
import subprocess
from contextlib import contextmanager

import pytest

from orchestrator.devices.remote.load import is_busy, read_load
from orchestrator.reports.grades import grade
from tests.support import matmul_model

CORE = min(os.sched_getaffinity(0))
SPIN = "i=0; while [ $i -lt 60000 ]; do i=$((i + 1)); done"


def rows(threads, *, others=0, stolen=0, ran=None, cores=2, window=1000, tag="timed"):
    """`threads` has each one's milliseconds of running and of waiting."""
    ran = sum(one for one, _ in threads) if ran is None else ran
    before = ["at|5", "ticks|0", f"allowed|0-{cores - 1}", *(f"cpu{core}|0 0 0 0 0 0 0 0" for core in range(8))]
    after = [f"thread {n}|{ran * 10**6} {waited * 10**6} {int(ran > 0)}" for n, (ran, waited) in enumerate(threads)]
    after += [f"at|{5 + window / 1000}", f"ticks|{ran / 10}", *(f"cpu{core}|0 0 0 0 0 0 0 0" for core in range(1, 7))]
    after += [f"cpu0|{(ran + others) // 10} 0 0 0 0 0 0 {stolen // 10}", "cpu7|100 0 0 0 0 0 0 0"]
    return "".join(f"{tag}|{row}\n" for row in [*before, "end|", *after])


@pytest.mark.parametrize(
    ("log", "held_up", "competes"),
    [
        pytest.param(rows([(1000, 0)]), 0, False, id="alone"),
        pytest.param(rows([(1000, 0)], others=1000), 0, False, id="other work on a core that it does not need"),
        pytest.param(rows([(500, 500)], others=1500), 0.5, False, id="sharing its core"),
        pytest.param(rows([(1000, 0), (700, 300)], others=300), 0.3, False, id="one of two threads waits"),
        pytest.param(rows([(500, 500)] * 4), 0, True, id="four threads on two cores"),
        pytest.param(rows([(250, 250)] * 4), 0, True, id="the same, half of the time"),
        pytest.param(rows([(250, 750)] * 4, others=1000), 0.5, True, id="the same, beside other work"),
        pytest.param(rows([(5, 10)], others=2000), 0.01, False, id="asleep while an accelerator works"),
        pytest.param(rows([(700, 0)], stolen=300), 0.29, False, id="stolen time"),
        pytest.param(rows([(0, 0)], ran=1000), 0, False, id="no counts, and no other work"),
        pytest.param(rows([(0, 0)], ran=600, others=1400), 0.4, False, id="no counts, and full cores"),
        pytest.param(rows([(0, 0)], ran=900, others=500), None, False, id="no counts, and some other work"),
        pytest.param(rows([(0, 0)], ran=20, window=20), None, False, id="no counts, and too short"),
        pytest.param(rows([(10, 0)], ran=600, others=1400, tag="load"), 0.4, False, id="children that were missed"),
        pytest.param(rows([(80, 25)], others=40, window=110, tag="load"), 0, False, id="the supervisor's own work"),
    ],
)
def test_only_time_lost_to_other_work_counts(log, held_up, competes):
    load = read_load(log)
    assert (load.held_up, load.competes) == (pytest.approx(held_up, abs=0.011), competes)


def test_the_timed_inferences_count_and_not_the_loading_before_them():
    whole = rows([(500, 500)], others=1500, tag="load")
    assert is_busy(read_load(whole))
    assert not is_busy(read_load(whole + rows([(200, 0)], window=200)))


def test_a_log_cut_anywhere_is_read_as_far_as_it_goes():
    log = rows([(500, 500)], others=1500)
    loads = [read_load(log[:end]) for end in range(len(log))]
    assert loads[0] is None
    assert all(0 <= (load.held_up or 0) < 1 for load in loads if load)


@contextmanager
def other_work():
    process = subprocess.Popen(["taskset", "-c", str(CORE), "sh", "-c", "while :; do :; done"])
    try:
        yield
    finally:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_a_model_beside_other_work_is_repeated_within_a_bound_and_not_trusted(project):
    project.defaults = {}
    job = {"model": matmul_model(project.folder / "m.onnx", 100), "cores": [CORE], "options": {"threads": 1}}
    with other_work():
        result = project.ok({**job, "launches": 2})
    assert (result.verdict.load, grade(result)) == ("busy", "doubtful")
    assert [[one.number for one in group] for group in (result.discarded_launches, result.launches)] == [[1, 2], [3, 4]]
    samples = [sample for launch in result.launches for sample in launch.samples_ms]
    assert result.latency_ms.avg == pytest.approx(sum(samples) / len(samples))
    assert result.evidence.load.corrected_ms < 0.9 * result.latency_ms.avg
    assert "busy: other work took up to" in project.orch("show").stdout


def test_a_command_beside_other_work_is_busy_and_runs_once(project, any_device):
    project.defaults = {}
    with other_work():
        result = project.ok({"command": SPIN.replace("60000", "150000"), "cores": [CORE]}, any_device)
    assert (result.verdict.load, result.discarded_launches) == ("busy", [])
    assert result.evidence.load.waited_ms > 0.2 * result.evidence.load.window_ms


def test_a_command_that_sleeps_is_not_held_up_by_other_work(project, android):
    with other_work():
        assert project.ok({"command": "sleep 2", "cores": [CORE]}, android).verdict.load == "quiet"


@pytest.mark.slow
def test_a_job_with_more_threads_than_cores_is_told_so(project):
    result = project.ok({"command": f"for _ in 1 2 3 4; do ({SPIN}) & done; wait", "cores": [CORE]})
    assert result.warnings == [
        "the job competes with itself: its 4 threads share 1 core; give it fewer threads or more cores"
    ]
    # Other tests may share the core, but the job's own waiting alone would make this 75%.
    load = result.launches[0].load
    assert load.held_up <= (load.others_ms + load.stolen_ms + 30) / load.window_ms
