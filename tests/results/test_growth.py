"""What a store takes on disk, and what it gives back."""

import os
import shutil
from pathlib import Path

import pytest

import orchestrator
from orchestrator.results import packing
from orchestrator.results.store import DATABASE, Store
from tests.release.released import FIXTURES
from tests.reports.samples import timed
from tests.support import doubling_model, stdout_of, unpacked


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def blocks_of(result):
    folder = Path(result.artifacts)
    return {path.stat().st_ino for path in [folder, *folder.rglob("*")] if path.is_dir() or path.stat().st_size}


def fill(store, result, count):
    run_id = store.begin_run(count, None, None)
    for position in range(count):
        store.add(run_id, position, result.model_copy(update={"artifacts": str(store.run_folder(run_id) / "x")}))
    return run_id


@pytest.mark.slow
def test_a_result_takes_few_blocks_and_a_few_kb_and_loses_nothing(project, monkeypatch):
    before = {}

    def pack(folder, results):
        before.update(files_in(folder))
        packing.pack_launches(folder, results)

    monkeypatch.setattr("orchestrator.sweep.scheduling.running.pack_launches", pack)
    jobs = {
        "net": {"model": doubling_model(project.folder / "net.onnx")},
        "own": {"command": "echo $ORCH_LAUNCH; mkdir launch-x; echo mine >launch-x/status", "collect": "launch-x"},
        "broken": {"command": "false"},
    }
    jobs["own"]["launches"] = 2
    net, own, broken = project.run(jobs)
    folder = Path(net.artifacts)
    assert [path.name for path in folder.glob("launch-*")] == ["launch-1"]
    assert (stdout_of(own, 2), Path(own.artifacts, "launch-x/status").read_text()) == ("2\n", "mine\n")
    assert Path(broken.artifacts, "launch-1/status").read_text() == "1\n"

    with Store(project.folder / "copies", create=True) as store:
        fill(store, net, 50)
        assert (store.folder / DATABASE).stat().st_size < 50 * 4000

    (unpacked(net).parent / packing.ARCHIVE).unlink()
    del before[".planned.json"]  # Only an unfinished run needs it.
    assert files_in(folder.parent) == before


@pytest.mark.slow
def test_the_first_launch_has_every_file_that_the_release_documented_and_repeats_take_no_room(project):
    jobs = {"net": {"model": doubling_model(project.folder / "net.onnx"), "launches": 2}, "own": {"command": "true"}}
    earlier, (net, own) = project.run(jobs)[0], project.run(jobs)
    documented = {"stdout.log", "stderr.log", "sensors.log", "result.json", "status"}
    assert all(documented <= files_in(Path(one.artifacts, "launch-1")).keys() for one in (net, own))
    assert len(blocks_of(net) - blocks_of(earlier)) == 4

    assert project.orch("clean", "--keep", "1").returncode == 0
    assert (project.orch("replay", "latest", "own").returncode, Path(earlier.artifacts).exists()) == (0, False)


def test_a_later_launch_keeps_its_logs_in_place_if_it_wrote_any(project):
    for name, text in {"2/stdout.log": "said", "2/status": "0", "3/stdout.log": "", "3/status": "0"}.items():
        project.write(f"job/launch-{name}", text)
    packing.pack_launches(project.folder, [timed(artifacts="job")])
    assert files_in(project.folder / "job") == {"launch-2/stdout.log": b"said"}


def test_a_disk_too_full_for_the_archive_costs_no_file(project, monkeypatch):
    def no_room(_):
        raise OSError(28, "No space left on device")

    project.write("job/launch-2/status", "kept")
    monkeypatch.setattr(os, "fsync", no_room)
    packing.pack_launches(project.folder, [timed(artifacts="job")])
    assert (files_in(project.folder / "job"), list(project.folder.glob("launches*"))) == (
        {"launch-2/status": b"kept"},
        [],
    )


@pytest.mark.slow
@pytest.mark.parametrize("made_by", ["today", "the release"])
def test_the_database_shrinks_when_runs_are_cleaned(project, made_by):
    folder = Path(os.environ["ORCH_STORE"])
    if made_by == "the release":
        shutil.copytree(FIXTURES / "project/store", folder, dirs_exist_ok=True)
    with Store(create=True) as store:
        fill(store, timed(details={"noise": os.urandom(20_000).hex()}), 20)
        kept = store.load(fill(store, timed(), 2))
    full = (folder / DATABASE).stat().st_size
    assert project.orch("clean", "--keep", "1").returncode == 0
    assert (folder / DATABASE).stat().st_size < full / 10
    assert orchestrator.load_run() == kept
