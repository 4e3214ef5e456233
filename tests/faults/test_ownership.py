"""orch deletes and overwrites only what it made, and all of that."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import orchestrator
from orchestrator.debug import housekeeping
from orchestrator.errors import InputError
from orchestrator.host import cache as hostcache
from orchestrator.host.writing import write_beside
from orchestrator.results.store import Store
from orchestrator.spec.inventory import load_inventory
from orchestrator.sweep import journal
from orchestrator.sweep.observer import Observer
from tests.faults.support import assert_tidy, held, jobs_on, started
from tests.lab.host import put
from tests.support import doubling_model, eventually, workdir_of

KEY, MD5, SHA256 = "a" * 24, "b" * 32, "c" * 64
JOB = "20240101-000000-abcdef.01234567.01234567"
LOCK_UP = (
    "mkdir -p a/.b/c && echo 1 >a/.b/c/file && ln -s ../../../../mine a/.b/link && chmod 0 a/.b/c && chmod 500 a/.b a"
)


def make(root, *names):
    return [put(root / name, "mine") for name in names]


def files_in(root):
    return sorted(path for path in root.rglob("*") if path.is_file() and path.name != hostcache.IN_USE)


def clean_store(folder=None):
    with Store(folder) as store:
        return housekeeping.clean_runs(store, 0, 0, dry_run=False)


def clean_device(entry, dry_run=False):
    devices = load_inventory({"devices": {"device": entry}}).devices
    return housekeeping.clean_devices(devices, Observer(), dry_run=dry_run)[0]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_cache_folder_that_holds_other_things_keeps_them(cache):
    mine = make(cache, "inputs/cat.jpg", f"inputs/{KEY}/cat.jpg", "builds/v1/request.json", "builds/Cargo.lock")
    mine += make(cache, "logs/train.log", "logs/python.log", "builds.old/notes", "environments/torch-20240101/python")
    make(cache, f"builds/{KEY}/request.json", f"builds.old/{KEY}/request.json", f"trees/{KEY}.draft/x", f"hashes/{KEY}")
    (cache / "builds" / ("d" * 24)).symlink_to("v1")
    assert housekeeping.clean_host_cache(dry_run=False).bytes == 4 * len("mine")
    assert files_in(cache) == sorted(mine)


def test_the_first_releases_logs_go_from_a_folder_that_has_no_other_use(cache):
    make(cache, "logs/python.log", "logs/quantize.log", f"logs/{KEY}/python.log")
    housekeeping.clean_host_cache(dry_run=False)
    assert not (cache / "logs").exists()


@pytest.mark.slow
def test_all_that_a_model_job_and_a_failed_conversion_cache_is_cleaned(project, cache):
    mine = make(cache, "logs/python.log", "logs/train.log")
    doubling_model(project.folder / "m.onnx")
    project.write("edit.py", "def edit(model): raise ValueError('no')")
    project.describe({"a": {"model": "m.onnx", "launches": 1, "repeats": 1}})
    assert project.orch("run").returncode == 0
    failed = project.orch("model", "convert", "m.onnx", "--step", "python: edit.py:edit", "--output", "n.onnx")
    assert "python.log" in failed.stderr
    assert housekeeping.clean_host_cache(dry_run=False).bytes
    assert (files_in(cache), mine[0].read_text()) == (mine, "mine")


def test_a_folder_that_is_no_store_loses_nothing(tmp_path):
    mine = make(tmp_path, "files/report.pdf", f"files/{hashlib.sha256(b'mine').hexdigest()}", "runs/1/log")
    assert (clean_store(tmp_path), files_in(tmp_path)) == ([], sorted(mine))


def test_a_store_keeps_the_users_files_and_drops_its_own(project):
    project.ok({"command": "true", "files": project.write("data", "data")})
    store = Path(os.environ["ORCH_STORE"])
    mine = make(store, "files/report.pdf", f"files/{SHA256}", "files/folder/x", "runs/mine/x", "baselines/v1.json")
    make(store, f"files/{hashlib.sha256(b'mine').hexdigest()}", f"files/{'0' * 16}.part")
    with pytest.raises(InputError, match="is no baseline"):
        orchestrator.set_baseline("v1.json", "latest")
    with Store() as opened, pytest.raises(InputError, match="no baseline is named"):
        opened.names.remove("v1.json")
    assert [one.error for one in clean_store()] == [None, None]
    assert files_in(store) == sorted([*mine, store / "orch.db"])


def test_collected_files_stay_whatever_their_names_and_raw_tensors_go(project):
    names = ["launch-a/output.txt", "results/launch-1/output-0.bin", "results/launch-1/outputs/x"]
    command = " && ".join(f"mkdir -p {os.path.dirname(name)} && echo 1 >{name}" for name in names)
    command += " && echo 1 >.orch/out/output-0.bin"
    artifacts = Path(project.ok({"command": command, "collect": ["launch-a", "results"]}).artifacts)
    assert [(artifacts / name).exists() for name in [*names, "launch-1/output-0.bin"]] == [True, True, True, False]


def test_a_try_is_set_aside_whole_and_over_no_other(tmp_path):
    make(tmp_path, "attempt-2/log", "attempt-notes.txt", "log", "launch-1/rt_output0.npy")
    journal.set_aside(tmp_path)
    kept = ["attempt-2/log", "attempt-3/attempt-notes.txt", "attempt-3/log"]
    assert files_in(tmp_path) == [tmp_path / name for name in kept]


def test_a_log_of_orchs_does_not_replace_a_collected_one(tmp_path):
    (mine,) = make(tmp_path, "dmesg.log")
    assert (write_beside(mine, "orch's").name, mine.read_text()) == ("orch-dmesg.log", "mine")


def test_a_workdir_that_holds_other_things_keeps_them(project, any_device):
    workdir = workdir_of(any_device)
    mine = make(workdir, "incoming/photos/a.jpg", "incoming/2024/a.jpg", "jobs/backup.20240101.20240102/a")
    mine += make(workdir, f"cache/{MD5}", "cache/notes", "lease/backup.20240101/a")
    released = [f"incoming/4000001/{MD5}", f"jobs/{JOB}/cut-short"]
    make(workdir, *released, f"incoming/orch-4000002/{MD5}.x.part-last")
    entry = {**any_device.entry, "cache_limit": "1kB"}
    project.ok({"command": "true", "files": project.write("data", bytes(9000))}, {"device": entry})
    assert len(files_in(workdir)) == len(mine) + len(["the cached file", "the log of uses"])

    make(workdir, *released)
    cleaned = clean_device(entry)
    assert (cleaned.error, cleaned.bytes > 9000, files_in(workdir)) == (None, True, sorted(mine))


def test_old_adb_drops_only_its_own_spool_files(project, start_dialect):
    phone = start_dialect("android-6")
    mine, lost = make(workdir_of(phone), "spool/orch-notes.txt", f"spool/orch-{'0' * 16}.out")
    for path in (mine, lost):
        os.utime(path, (1, 1))
    project.ok({"command": "true"}, phone)
    assert (mine.exists(), lost.exists()) == (True, False)


def test_old_adb_drops_the_spool_files_of_a_killed_orch_and_not_of_a_running_one(project, start_dialect):
    phone = start_dialect("android-6")
    spool = workdir_of(phone) / "spool"
    project.describe({"job": held("job")}, phone)
    old_adb = "from orchestrator.transports.adb.phone import Phone; Phone.has_feature = lambda *_: False"
    code = f"{old_adb}; import orchestrator; orchestrator.run()"
    with subprocess.Popen([sys.executable, "-c", code], cwd=project.folder) as other:
        try:
            eventually(lambda: started(phone))
            (in_use,) = (path for path in spool.glob("*.sh") if "supervisor.sh run" in path.read_text())
            assert (clean_device(phone.entry).error.code, in_use.exists()) == ("busy", True)
        finally:
            other.kill()
    clean_device(phone.entry)
    assert list(spool.iterdir()) == []


def test_a_read_only_folder_goes_with_its_job(project, any_device):
    (mine,) = make(workdir_of(any_device), "mine/file")
    mine.parent.chmod(0o555)
    jobs = {name: {"command": f"{LOCK_UP} && ls .. | grep -c ."} for name in "abc"}
    results = project.run(jobs, any_device)
    assert [Path(one.artifacts, "launch-1/stdout.log").read_text() for one in results] == ["1\n"] * 3
    assert_tidy(any_device)
    assert (mine.exists(), mine.parent.stat().st_mode & 0o777) == (True, 0o555)


def test_cleaning_removes_a_read_only_folder_and_counts_only_what_went(dropbear):
    jobs = workdir_of(dropbear) / "jobs"
    left = put(jobs / f"{JOB}/.orch/locked/file", "x" * 100_000)
    left.parent.chmod(0o555)
    jobs.chmod(0o555)  # This one is not a job's, so orch leaves its mode alone.
    cleaned = clean_device(dropbear.entry)
    assert (left.exists(), cleaned.error.code) == (False, "bad-workdir")
    assert f"jobs/{JOB}" in cleaned.error.message

    put(jobs / f"{JOB}/.orch/locked/file", "x" * 100_000).parent.chmod(0o555)
    jobs.chmod(0o755)
    planned = clean_device(dropbear.entry, dry_run=True).bytes
    cleaned = clean_device(dropbear.entry)
    assert (cleaned.error, cleaned.bytes, planned > 100_000, jobs_on(dropbear)) == (None, planned, True, [])
