"""Pushes and collections over links that keep being cut."""

import hashlib
import random
from pathlib import Path

import pytest

from orchestrator.devices.remote.headway import MOST_IDLE_DROPS, MOST_SETBACKS, Headway
from orchestrator.errors import DeviceError
from orchestrator.runtimes.base import Target
from tests.devices.remote.test_sync import overwrite
from tests.devices.remote.test_trees import contents_of, env, tree_of  # noqa: F401 - a fixture
from tests.faults.support import assert_tidy, codes, noted, started
from tests.lab.dialects import DIALECTS, Dialect
from tests.support import eventually, stdout_of, workdir_of

MB = 1_000_000
DATA = random.Random(0).randbytes(3 * MB)
MD5 = hashlib.md5(DATA).hexdigest()
PUSH = {"files": "data", "command": "md5sum data"}
COLLECT = {**noted("job", "cp ../../../data out"), "collect": "out"}


def through(link, **settings):
    return {"device": {**link.entry, "retries": 0, **settings}}


def incoming(device):
    return list((workdir_of(device) / "incoming").iterdir())


def cut_once(link, then):
    def on_cut():
        link.every_bytes = 1000 * MB
        then()

    link.on_cut = on_cut


@pytest.mark.parametrize("name", ["android", "dropbear", "openssh", *DIALECTS])
def test_a_file_and_a_tree_go_there_and_back_without_a_retry(
    project,
    start_device,
    start_dialect,
    bad_link,
    monkeypatch,
    name,
    env,  # noqa: F811
):
    device = start_dialect(name) if name in DIALECTS else start_device(name)
    link = bad_link(device, every_bytes=1.3 * MB)
    project.write("data", DATA[: 2 * MB], 0o755)
    project.write("env/bin/python3", "#!/bin/sh\n", 0o755)
    project.write("env/lib/large", DATA[MB:])
    (env / "bin/early").symlink_to("../lib/data")
    job = {**noted("job", "test -x data"), "files": "data", "collect": "data"}
    add_tree(monkeypatch, env)
    result = project.ok(job, through(link))

    assert Path(result.artifacts, "data").read_bytes() == DATA[: 2 * MB]
    (tree,) = (workdir_of(device) / "cache").glob("*.t/tree")
    assert contents_of(tree) == contents_of(env) | {"outside": (b"out", False)}
    assert (result.attempts, started(device), incoming(device)) == ([], ["job"], [])
    assert link.cuts >= 4
    assert list(workdir_of(device).glob("spool/*")) == []
    assert_tidy(device)


def add_tree(patch, folder):
    """Gives every job the folder as a tree, as a kit's `portable_python` would for a model."""
    files_for = Target.files_for
    patch.setattr(Target, "files_for", lambda *args: files_for(*args) | tree_of(folder))


def test_many_small_files_are_kept_too(project, dropbear, bad_link):
    for index in range(300):
        project.write(f"many/{index:03}", DATA[index * 10_000 :][:10_000], 0o755 if index % 2 else None)
    link = bad_link(dropbear, every_bytes=MB)
    result = project.ok({"files": "many", "command": "cat many/* | md5sum"}, through(link))
    assert (stdout_of(result).split()[0], link.cuts >= 3, link.carried < 5 * MB) == (MD5, True, True)


@pytest.mark.parametrize("kind", ["android", "dropbear"])
def test_a_device_that_never_hears_of_the_cut_is_left_with_no_waiting_tar(project, start_device, bad_link, kind):
    device = start_device(kind)
    project.write("data", DATA)
    link = bad_link(device, every_bytes=2 * MB, silent=True)
    assert (stdout_of(project.ok(PUSH, through(link))).split()[0], link.cuts > 0) == (MD5, True)
    assert [line for line in device.processes() if "tar -x" in line] == []


@pytest.mark.parametrize("is_tree", [False, True])
def test_a_kept_start_that_is_damaged_is_never_used(project, dropbear, bad_link, monkeypatch, is_tree):
    path = project.write("tree/data" if is_tree else "data", DATA)
    if is_tree:
        add_tree(monkeypatch, path.parent)

    def damage():
        (kept,) = eventually(lambda: [one for one in incoming(dropbear)[0].rglob("*") if one.stat().st_size > MB])
        with kept.open("r+b") as file:
            file.write(b"damage")

    link = bad_link(dropbear, every_bytes=2 * MB)
    cut_once(link, damage)
    result = project.ok({"command": "md5sum env/data"} if is_tree else PUSH, through(link))
    assert (stdout_of(result).split()[0], link.carried > 6 * MB, incoming(dropbear)) == (MD5, True, [])


def test_a_file_that_changes_between_two_pieces_is_collected_again(project, dropbear, bad_link):
    (dropbear.home / "data").write_bytes(DATA)
    link = bad_link(dropbear, every_bytes=2 * MB)
    cut_once(link, lambda: overwrite(*workdir_of(dropbear).glob("jobs/*/out"), DATA[::-1], keep_mtime=True))
    result = project.ok(COLLECT, through(link))
    assert Path(result.artifacts, "out").read_bytes() == DATA[::-1]
    assert sorted(path.name for path in Path(result.artifacts).iterdir()) == [".recipe.json", "launch-1", "out"]


def test_a_resumed_run_goes_on_with_the_collection(project, sweep, dropbear, bad_link):
    (dropbear.home / "data").write_bytes(DATA)
    link = bad_link(dropbear, every_bytes=2 * MB, rate=10 * MB)
    project.describe({"job": COLLECT}, through(link))
    run = sweep()
    cut_once(link, run.kill)
    run.until(lambda: link.cuts)
    eventually(lambda: run.ended)
    (result,) = sweep("--resume", "latest").results()
    assert (codes([result]), started(dropbear), link.carried < 4.5 * MB) == (["ok"], ["job"], True)
    assert Path(result["artifacts"], "out").read_bytes() == DATA


def test_a_link_that_lets_nothing_through_uses_up_the_retries(project, bad_link, start_dialect):
    device = start_dialect("android-6")  # It keeps only whole pieces, and these never are.
    project.write("data", DATA)
    link = bad_link(device, every_bytes=200_000)
    result = project.result(PUSH, through(link))
    assert (result.error.code, link.cuts <= MOST_IDLE_DROPS + 2) == ("unreachable", True)


def test_a_device_that_cannot_hash_starts_again_and_that_costs_a_retry(project, start_dialect, bad_link):
    device = start_dialect(Dialect("dropbear", "sha256sum sha1sum md5sum"))
    project.write("data", DATA)
    link = bad_link(device, every_bytes=2 * MB)
    cut_once(link, lambda: None)
    result = project.ok({"files": "data", "command": "true"}, through(link, retries=1))
    assert (len(result.attempts), link.carried > 5 * MB, incoming(device)) == (1, True, [])


def test_what_was_kept_for_another_file_goes_and_strangers_files_stay(project, dropbear):
    pushes = workdir_of(dropbear) / "incoming"
    for name in ("orch-999999/.mark", f"orch-999999/{'0' * 32}", "notes/mine"):
        (pushes / name).parent.mkdir(parents=True, exist_ok=True)
        (pushes / name).write_text("run.device.token\n")
    project.write("data", "hello")
    project.ok(PUSH, dropbear)
    assert (incoming(dropbear), len(list((workdir_of(dropbear) / "cache").iterdir()))) == ([pushes / "notes"], 1)


@pytest.mark.parametrize(
    ("reached", "tries"),
    [([5] * 99, MOST_IDLE_DROPS + 1), ([5, 1] * 99, 2 * MOST_SETBACKS + 2), (range(99), 99)],
    ids=["idle", "going in circles", "advancing"],
)
def test_only_a_transfer_that_advances_is_repeated_without_end(reached, tries):
    faults, steps = [], list(reached)
    headway = Headway(faults.append)

    def step():
        headway.note(steps.pop(0))
        raise DeviceError("unreachable", "cut") if steps else EOFError

    with pytest.raises((DeviceError, EOFError)):
        headway.see_through(step)
    assert len(faults) + 1 == tries
