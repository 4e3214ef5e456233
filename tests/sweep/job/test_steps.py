"""A job's three steps, called apart."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial

import pytest

from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.results.store import Store
from orchestrator.results.types import Result
from orchestrator.sweep.context import Context
from orchestrator.sweep.device.keeper import SessionKeeper
from orchestrator.sweep.job.judge import judge
from orchestrator.sweep.job.launch import launch, needs_launch
from orchestrator.sweep.job.stage import stage
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.planners import plan_run
from orchestrator.sweep.settings import Settings
from tests.faults.support import assert_tidy, jobs_on, noted, started
from tests.support import eventually, workdir_of


@pytest.fixture
def staging(project, any_device):
    """`staging(jobs)` gives a function for each job that stages it. All share one link and one lease."""
    with Store(create=True) as store, ExitStack() as cleanup:

        def plan(jobs, **device):
            project.describe(jobs, {"device": {**any_device.entry, **device}})
            tasks = plan_run(project.folder / "lab.yaml", None, (), ()).tasks
            context = Context("run", store, Observer(), Toolchains({}, print), Settings())
            keeper = cleanup.enter_context(closing(SessionKeeper(tasks[0].device, context)))

            def stage_task(task):
                folder = store.artifact_folder("run", task.position, "device", task.job.name)
                return stage(task, keeper, context, Result(**task.describe(), artifacts=str(folder)))

            return [partial(stage_task, task) for task in tasks]

        yield plan
    assert_tidy(any_device)


def reading(project, name, content):
    """A job whose own file says what it notes at each launch."""
    return {**noted("$(head -n 1 word)$ORCH_LAUNCH"), "files": project.write(f"{name}/word", content), "launches": 3}


def test_the_launches_of_two_staged_jobs_can_take_turns(project, any_device, staging):
    old, new = (one() for one in staging({name: reading(project, name, name) for name in ("old", "new")}))
    assert (len(jobs_on(any_device)), started(any_device)) == (2, [])
    for job in (old, new, new, old, old, new):
        assert needs_launch(job)
        launch(job)
    assert started(any_device) == ["old1", "new1", "new2", "old2", "old3", "new3"]
    for job in (old, new):
        judge(job)
        assert (needs_launch(job), [one.exit_status for one in job.result.launches]) == (False, [0, 0, 0])


def test_two_staged_jobs_are_both_taken_up_after_their_host_died(project, any_device, staging):
    jobs = {name: {**noted(f"{name}$ORCH_LAUNCH", "sleep 2; echo end >>../../started"), "launches": 2} for name in "ab"}
    a, b = (one() for one in staging(jobs))
    launch(a)
    with ThreadPoolExecutor() as pool:
        pool.submit(b.folder.launch, 1, 30, project.folder)
        eventually(lambda: "b1" in started(any_device))
        a.keeper.current.close(tidy=False)
        a, b = (one() for one in staging(jobs))
        for job in (a, a, b, b):
            launch(job)
    assert started(any_device) == ["a1", "end", "b1", "end", "a2", "end", "b2", "end"]


def test_a_full_cache_spares_the_files_of_a_staged_job_until_it_is_closed(project, any_device, staging):
    jobs = {name: reading(project, name, f"{name}\n" + "x" * 90_000) for name in "abc"}
    stage_a, stage_b, stage_c = staging(jobs, cache_limit="100kB")
    a, b = stage_a(), stage_b()
    launch(a)
    a.close()
    c = stage_c()
    launch(b)
    launch(c)
    assert started(any_device) == ["a1", "b1", "c1"]
    assert (len(jobs_on(any_device)), len(list((workdir_of(any_device) / "cache").iterdir()))) == (2, 2)


def test_staged_jobs_outlive_a_new_link_and_its_lease(project, any_device, staging):
    first, second = (one() for one in staging({name: reading(project, name, name) for name in "ab"}))
    first.keeper.mend()
    launch(second)
    launch(first)
    assert started(any_device) == ["b1", "a1"]
