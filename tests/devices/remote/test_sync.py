"""Files reach the real daemons' devices whole, and only once."""

import mmap
import os
import re
import subprocess
import sys
import time
import tracemalloc
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest

import orchestrator
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import gather
from orchestrator.devices.facts import read_device
from orchestrator.devices.remote.link import connect
from orchestrator.errors import DeviceError, JobError, LaunchLost
from orchestrator.host import hashes
from orchestrator.sweep.planning.lookup import device_at
from tests.support import eventually, stdout_of, workdir_of, workspace_on

CAT = {"files": ["data.txt"], "command": "cat data.txt"}


def overwrite(path, content, *, keep_mtime):
    before = path.stat()
    path.chmod(0o644)
    path.write_bytes(content)
    path.chmod(before.st_mode)
    if keep_mtime:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_an_unchanged_file_is_sent_once_across_jobs_names_and_runs(project, any_device):
    project.write("data.txt", "hello")
    project.write("other/name.txt", "hello")
    jobs = {"a": CAT, "b": {"files": ["other"], "command": "cat other/name.txt"}}
    assert [result.bytes_pushed for result in project.run(jobs, any_device)] == [5, 0]
    again = project.run(jobs, any_device)
    assert [(result.bytes_pushed, stdout_of(result)) for result in again] == [(0, "hello")] * 2
    assert list((workdir_of(any_device) / "jobs").iterdir()) == []


def test_an_edit_that_keeps_size_and_mtime_is_sent(project):
    path = project.write("data.txt", "hello")
    project.ok(CAT)
    overwrite(path, b"HELLO", keep_mtime=True)
    assert stdout_of(project.ok(CAT)) == "HELLO"


def test_a_file_damaged_on_the_device_is_sent_again(project, any_device):
    project.write("data.txt", "hello")
    project.ok(CAT, any_device)
    (blob,) = (workdir_of(any_device) / "cache").iterdir()
    damages = [
        (blob.unlink, False),
        (lambda: overwrite(blob, b"he", keep_mtime=True), False),
        (lambda: overwrite(blob, b"jello", keep_mtime=False), False),
        (lambda: overwrite(blob, b"jello", keep_mtime=True), True),
    ]
    for damage, verify in damages:
        damage()
        result = project.ok(CAT, any_device, verify=verify)
        assert (result.bytes_pushed, stdout_of(result)) == (5, "hello")
    assert project.ok(CAT, any_device, verify=True).bytes_pushed == 0


def test_odd_names_links_and_modes_survive(project, any_device):
    names = ["a b.txt", 'it\'s "x".txt', "模型.txt", "-rf", "$(touch pwned)", "line\nbreak", "long" * 50]
    for name in names:
        project.write(f"my bundle/{name}", name)
    project.write("my bundle/bin/tool's", "#!/bin/sh\necho ran\n", 0o755)
    (project.folder / "my bundle/empty").mkdir()
    (project.folder / "my bundle/bin/up").symlink_to("../a b.txt")
    (project.folder / "my bundle/outside").symlink_to(project.write("elsewhere", "far"))
    project.write("sdk/libx.so.1.2", "library")
    (project.folder / "sdk/libx.so.1").symlink_to("libx.so.1.2")
    (project.folder / "sdk/libx.so").symlink_to("libx.so.1")
    command = """set -e; "./my bundle/bin/tool's"; readlink libx.so; readlink libx.so.1; cat libx.so
        cd "my bundle"; test -d empty; test ! -x "a b.txt"; cat outside bin/up"""
    job = {"files": ["my bundle", "sdk/*.so"], "command": command, "collect": ["my bundle"]}
    result = project.ok(job, any_device)
    assert stdout_of(result) == "ran\nlibx.so.1\nlibx.so.1.2\nlibraryfara b.txt"
    assert [(project.folder / result.artifacts / "my bundle" / name).read_text() for name in names] == names


def test_a_script_finds_the_files_beside_it(project):
    project.write("app/helper.py", "WORD = 'found'")
    project.write("app/main.py", "import helper; print(helper.WORD)")
    project.write("app/run", '#!/bin/sh\nexec "$PYTHON" "$(dirname "$(readlink -f "$0")")/main.py"', 0o755)
    job = {"files": "app", "command": "app/run", "env": {"PYTHON": sys.executable}}
    assert stdout_of(project.ok(job)) == "found\n"


def test_two_files_of_one_name_are_refused(project):
    project.write("a/lib.so", "one")
    project.write("b/lib.so", "two")
    with pytest.raises(orchestrator.InputError, match=r"two different files would both be 'lib\.so'"):
        project.result(
            {"command": "true", "files": "b/lib.so"}, {"d": {"url": "local://", "kit": "k"}}, kits={"k": "a/*"}
        )


@pytest.fixture
def workspace(any_device):
    spec = device_at(any_device.url, any_device.entry).spec
    with closing(connect(spec, print)) as transport:
        yield workspace_on(transport, *read_device(transport, spec))


def test_an_interrupted_push_looks_incomplete_and_is_finished_by_a_later_run(project, any_device, workspace):
    project.write("big", os.urandom(40 << 20))
    cuts = []

    def cut_once(sent, _total):
        if sent > 20 << 20 and not cuts:
            cuts.append(any_device.cut_links())

    with pytest.raises(JobError):
        workspace.stage(Bundle("true", gather([project.folder / "big"])), cut_once)
    assert list((workdir_of(any_device) / "cache").iterdir()) == []
    assert 0 < project.ok({"files": "big", "command": "true"}, any_device, verify=True).bytes_pushed < 30 << 20
    eventually(lambda: not list((workdir_of(any_device) / "incoming").iterdir()))


@pytest.mark.parametrize("settled", [False, True])
def test_a_file_that_changes_while_it_is_sent_is_not_cached(settled, project, any_device, workspace, monkeypatch):
    path = project.write("big", bytes(3 << 20))
    if settled:  # its date then vouches for it, and it is not hashed a second time
        monkeypatch.setattr(hashes, "_COARSEST_TICK_NS", 0)
        time.sleep(0.05)
    with pytest.raises(JobError, match="changed while it was being sent"):
        workspace.stage(Bundle("true", gather([path])), lambda *_: path.write_bytes(b"x" * (3 << 20)))
    assert [*(workdir_of(any_device) / "cache").iterdir(), *(workdir_of(any_device) / "incoming").iterdir()] == []


def test_host_memory_does_not_grow_with_file_size(project, workspace):
    with open(project.folder / "big", "wb") as file:
        file.truncate(96 << 20)
    tracemalloc.start()
    try:
        folder = workspace.stage(Bundle("true", gather([project.folder / "big"])), lambda *_: None)
        folder.launch(1, 60, project.write("back/x", "").parent, ["big"])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (project.folder / "back/big").stat().st_size == 96 << 20
    assert peak < 32 << 20


def test_an_unwritable_workdir_is_named(project, android):
    result = project.result({"command": "true"}, {"phone": {**android.entry, "workdir": "/system/orch"}})
    assert result.error.code == "bad-workdir"
    assert "/system/orch" in result.error.message


def test_too_little_space_is_found_before_the_push(project):
    project.write("data.txt", "hello" * 1000)
    df = project.write("bin/df", "#!/bin/sh\necho '/dev/root 1000 998 2 100% /'", 0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(df.parent), prepend=":")
        result = project.result(CAT)
        assert (result.error.code, result.bytes_pushed) == ("no-space", 0)
        project.ok({**CAT, "preflight": False})


def test_a_remembered_hash_does_not_outlive_an_edit(project, monkeypatch):
    monkeypatch.setattr(hashes, "_COARSEST_TICK_NS", 0)
    path = project.write("large", bytes(2 << 20))
    before = hashes.sha256_of(path)
    hashes._sha256.cache_clear()
    with monkeypatch.context() as patch:
        patch.delattr(hashes, "_read_and_hash")
        assert hashes.sha256_of(path) == before
    eventually(lambda: project.write("clock", "").stat().st_ctime_ns > path.stat().st_ctime_ns)
    overwrite(path, b"x" * (2 << 20), keep_mtime=True)
    assert hashes.sha256_of(path) != before


def test_a_warm_job_takes_one_command_and_still_notices_damage(project, any_device, caplog):
    project.write("data.txt", "hello")
    spoil = {**CAT, "command": "chmod +w data.txt; echo jell >data.txt"}
    jobs = {"first": CAT, "warm": CAT, "spoil": spoil, "after": CAT}
    with caplog.at_level("DEBUG", "orch.commands"):
        _, warm, _, after = project.run(jobs, any_device)
    assert [(result.bytes_pushed, stdout_of(result)) for result in (warm, after)] == [(0, "hello"), (5, "hello")]
    steps = re.findall(r"status (\d+): [^\n]*cache.sh (unchanged|list)", caplog.text)
    assert steps == [("0", "list"), ("0", "unchanged"), ("0", "unchanged"), ("77", "unchanged"), ("0", "list")]


def test_a_job_without_files_takes_one_command_too(project, any_device, caplog):
    with caplog.at_level("DEBUG", "orch.commands"):
        project.run({name: {"command": "true"} for name in "ab"}, any_device)
    assert re.findall(r"status (\d+): [^\n]*cache.sh (unchanged|list)", caplog.text) == [
        ("0", "list"),
        ("0", "unchanged"),
    ]


@pytest.fixture
def warm(project, workspace):
    """A job that counts its runs, and is left for its launch to stage."""
    files = gather([project.write("data.txt", "hello")])
    bundle = Bundle("sleep 0.5; echo ran >>../../runs", files)
    workspace.stage(Bundle("true", files), lambda *_: None).release()
    return bundle, workspace.stage(bundle, lambda *_: None), project.write("back/x", "").parent


def test_a_stop_holds_when_the_job_must_be_staged_again(any_device, workspace, warm):
    (blob,) = (workdir_of(any_device) / "cache").iterdir()
    blob.unlink()
    workspace.stop()
    _, folder, back = warm
    assert folder.launch(1, 60, back).exit_status != 0
    assert not (workdir_of(any_device) / "runs").exists()


def test_a_launch_that_arrives_after_the_host_gave_up_on_it_runs_nothing(any_device, workspace, warm):
    bundle, folder, back = warm
    transport, held = workspace._transport, []

    def hold_back(command, **options):
        held.append(partial(transport.run, command, stdin=options["stdin"], timeout=60))
        raise DeviceError("unreachable", "dropped", "")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folder, "_transport", SimpleNamespace(run=hold_back))
        with pytest.raises(DeviceError):
            folder.launch(1, 60, back)
    with pytest.raises(LaunchLost):
        folder.launch(1, 60, back)
    folder.release()
    assert workspace.stage(bundle, lambda *_: None).launch(1, 60, back).exit_status == 0
    assert held[0]().status != 0
    assert (workdir_of(any_device) / "runs").read_text() == "ran\n"


def test_a_write_through_an_open_memory_map_is_seen(project, monkeypatch):
    monkeypatch.setattr(hashes, "_COARSEST_TICK_NS", 0)
    path = project.write("large", bytes(2 << 20))
    file_system = subprocess.run(["stat", "-f", "-c", "%T", path], capture_output=True, text=True).stdout.strip()
    if file_system not in ("ext2/ext3", "xfs", "btrfs"):
        pytest.skip("only a disk's own file system is known to date such writes")
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[0] = 1
        before = hashes.sha256_of(path)
        eventually(lambda: project.write("clock", "").stat().st_ctime_ns > path.stat().st_ctime_ns)
        mapped[0] = 2
        assert hashes.sha256_of(path) != before


def test_an_edit_within_a_tick_of_a_coarse_clock_is_seen_later(project, monkeypatch):
    path = project.write("data.txt", "hello")
    version = hashes.version_of(path)
    before = hashes.sha256_of(path, version)
    path.write_text("HELLO")
    monkeypatch.setattr(hashes, "_COARSEST_TICK_NS", 0)
    assert hashes.sha256_of(path, version) != before
