"""A whole folder is one entry of a device's cache."""

import io
import json
import os
import re
import shutil
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from orchestrator.debug.housekeeping import clean_devices
from orchestrator.devices.bundle import recipe
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import File, Inline, gather
from orchestrator.devices.bundle.trees import archive_of, write_archive
from orchestrator.devices.facts import read_device
from orchestrator.devices.remote import cache, eviction
from orchestrator.devices.remote.link import Link
from orchestrator.errors import InputError, JobError
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.lookup import device_at
from tests.devices.remote.test_sync import overwrite
from tests.lab.dialects import Dialect
from tests.support import stdout_of, workdir_of, workspace_on

ODD = ["a b", 'it\'s "x"', "模型", "-rf", "$(touch pwned)", "line\nbreak", "back\\slash", ".hidden", "long" * 50]
PROGRAM = "#!/bin/sh\necho ran\n"


class Bench:
    """Stages and runs bundles on one lab device."""

    def __init__(self, device, link, folder):
        self.link = link
        self.folder = folder
        self.cache = workdir_of(device) / "cache"
        self.workspace = workspace_on(link, *read_device(link, device_at(device.url, device.entry).spec))
        self.launches = 0

    def set(self, **policy):
        self.workspace._policy = replace(self.workspace._policy, **policy)

    def run(self, files, command="true"):
        """The bytes that were pushed, and what the command printed."""
        sent = [0]
        self.launches += 1
        back = self.folder / f"back-{self.launches}"
        back.mkdir()
        folder = self.workspace.stage(Bundle(command, files), lambda count, _: sent.append(count))
        launch = folder.launch(1, 60, back)
        folder.release()
        assert launch.exit_status == 0, launch.stderr
        return sent[-1], launch.stdout


@pytest.fixture
def bench_on(tmp_path):
    links = []

    def connect(device):
        links.append(Link(device_at(device.url, device.entry).spec, print))
        return Bench(device, links[-1], tmp_path)

    yield connect
    for link in links:
        link.close()


@pytest.fixture
def env(project):
    for name in ODD:
        project.write(f"env/share/{name}", name)
    project.write("env/bin/tool", PROGRAM, 0o755)
    project.write("env/lib/data", "hello")
    project.write("env/lib/twin", "hello")
    project.write("env/lib/nothing", "")
    folder = project.folder / "env"
    (folder / "empty").mkdir()
    project.write("env/目录/file", "deep")
    (folder / "链接").symlink_to("share/模型")
    (folder / "lib64").symlink_to("lib")
    (folder / "bin/far").symlink_to(f"../share/{ODD[-1]}")
    (folder / "outside").symlink_to(project.write("elsewhere", "out"))
    return folder


def tree_of(folder, name="env"):
    return {name: File(archive_of(folder), unpack=True)}


def contents_of(folder):
    def describe(path):
        if path.is_symlink():
            return os.readlink(path)
        return (path.read_bytes(), bool(path.stat().st_mode & 0o100)) if path.is_file() else None

    return {str(path.relative_to(folder)): describe(path) for path in folder.rglob("*")}


def as_unpacked(env):
    return {**contents_of(env), "outside": (b"out", False)}


def test_an_archive_depends_only_on_what_the_folder_holds(env, tmp_path):
    copy = shutil.copytree(env, tmp_path / "copy", symlinks=True)
    os.utime(copy / "lib/data", (5, 5))
    (copy / "lib/twin").chmod(0o600)
    write_archive(copy, tmp_path / "copy.tar")
    first = archive_of(env)
    assert first.read_bytes() == (tmp_path / "copy.tar").read_bytes()
    assert archive_of(copy) == first
    (copy / "lib/data").chmod(0o755)
    assert archive_of(copy).read_bytes() != first.read_bytes()


def test_a_dangling_link_is_named(env, tmp_path):
    (env / "broken").symlink_to("nowhere")
    with pytest.raises(InputError, match=r"cannot read .*broken"):
        write_archive(env, tmp_path / "env.tar")


def check_life_of_a_tree(bench, env, caplog):
    files = {**tree_of(env, "deep/env"), **gather([env / "lib/data"])}
    command = "test -L deep/env && deep/env/bin/tool && cat deep/env/lib64/data data"
    pushed, said = bench.run(files, command)
    assert (pushed > 5, said) == (True, "ran\nhellohello")
    (tree,) = bench.cache.glob("*.t/tree")
    assert contents_of(tree) == as_unpacked(env)
    with caplog.at_level("DEBUG", "orch.commands"):
        assert bench.run(files, command) == (0, said)
    assert len(re.findall(r" ms, status \d+: ", caplog.text)) == 1

    damages = [
        ((tree / "share/.hidden").unlink, False),
        ((tree / "lib64").unlink, False),
        ((tree / "empty").rmdir, False),
        (lambda: (tree / "lib/added").write_text(""), False),
        (lambda: (tree / "bin/tool").chmod(0o444), False),
        (lambda: overwrite(tree / "lib/data", b"he", keep_mtime=True), False),
        (lambda: overwrite(tree / "lib/data", b"jello", keep_mtime=False), False),
        (lambda: overwrite(tree / "share/a b", b"A B", keep_mtime=True), True),
    ]
    for damage, verify in damages:
        damage()
        bench.set(verify=verify)
        assert bench.run(files, command) == (pushed - 5, said)
        assert contents_of(tree) == as_unpacked(env)
    assert bench.run(files, command) == (0, said)


def test_a_tree_is_sent_once_and_mended(bench_on, any_device, env, caplog):
    check_life_of_a_tree(bench_on(any_device), env, caplog)


def test_a_tree_is_sent_once_and_mended_in_every_dialect(bench_on, any_dialect, env, caplog):
    check_life_of_a_tree(bench_on(any_dialect), env, caplog)


def test_a_tree_is_mended_by_a_toybox_whose_find_cannot_describe_it(bench_on, start_dialect, env, caplog):
    bench = bench_on(start_dialect(Dialect("android", without="find")))
    assert not bench.workspace._tools.find_describes_files
    check_life_of_a_tree(bench, env, caplog)


def test_new_dates_on_folders_and_links_are_no_damage(bench_on, any_device, env):
    bench = bench_on(any_device)
    bench.run(tree_of(env))
    (tree,) = bench.cache.glob("*.t/tree")
    for name in ("lib", "lib64"):
        os.utime(tree / name, (5, 5), follow_symlinks=False)
    assert bench.run(tree_of(env))[0] == 0


def test_python_writes_no_bytecode_into_a_tree(project, bench_on, openssh, python37):
    project.write("modules/word.py", "print('imported')")
    bench, files = bench_on(openssh), tree_of(project.folder / "modules")
    command = f"PYTHONPATH=env {python37} -c 'import word'"
    assert [bench.run(files, command) for _ in range(2)] == [(17, "imported\n"), (0, "imported\n")]


def test_an_interrupted_push_puts_no_part_of_a_tree_in_the_cache(project, bench_on, any_device):
    for index in range(40):
        project.write(f"big/{index}", os.urandom(1 << 20))
    files, cuts = tree_of(project.folder / "big"), []

    def cut_once(sent, _total):
        if sent > 30 << 20 and not cuts:
            cuts.append(any_device.cut_links())

    bench = bench_on(any_device)
    with pytest.raises(JobError):
        bench.workspace.stage(Bundle("true", files), cut_once)
    assert list(bench.cache.iterdir()) == []


def test_an_archive_that_changes_while_it_is_sent_is_not_cached(project, bench_on, dropbear):
    project.write("big/file", bytes(3 << 20))
    archive = project.folder / "big.tar"
    write_archive(project.folder / "big", archive)
    bench = bench_on(dropbear)
    with pytest.raises(JobError, match="changed while it was being sent"):
        bundle = Bundle("true", {"env": File(archive, unpack=True)})
        bench.workspace.stage(bundle, lambda *_: archive.write_bytes(b"x" * (4 << 20)))
    assert list(bench.cache.iterdir()) == []


def test_trees_are_evicted_whole_by_the_room_that_they_take(project, bench_on, any_dialect):
    bench = bench_on(any_dialect)
    bench.set(cache_limit=500_000)
    for name in "abc":
        for index in range(50):
            project.write(f"{name}/{index}", name)
    for name in "abac":
        bench.run(tree_of(project.folder / name))
    assert sorted(path.read_text() for path in bench.cache.glob("*/tree/0")) == ["a", "c"]
    assert len(list(bench.cache.iterdir())) == 2
    assert [one.size for one in eviction.cached_files(bench.link, bench.workspace._facts.workdir)] == [51 * 4096] * 2


def test_a_small_disk_holds_one_tree_at_a_time(project, bench_on, start_device):
    bench = bench_on(start_device("android", disk=8 << 20))
    for name in "ab":
        project.write(f"{name}/file", name * (5 << 20))
        assert bench.run(tree_of(project.folder / name), "chmod +w env/file; echo >>env/file")[0] == 5 << 20
    assert bench.run(tree_of(project.folder / "b"))[0] == 5 << 20
    for index in range(2500):
        project.write(f"small/{index}", "x")
    with pytest.raises(JobError, match=r"the job needs 10\.2 MB"):
        bench.run(tree_of(project.folder / "small"))


def test_clean_removes_trees(bench_on, dropbear, env):
    bench = bench_on(dropbear)
    bench.run(tree_of(env))
    bench.workspace.close()
    (cleaned,) = clean_devices([device_at(dropbear.url, dropbear.entry)], Observer(), dry_run=False)
    assert (cleaned.error, cleaned.bytes >= 17 * 4096, list(bench.cache.iterdir())) == (None, True, [])


@pytest.mark.parametrize("name", ["../up", "/top", "link/through", "link"])
def test_an_archive_with_a_misplaced_member_is_refused(name, tmp_path, bench_on, dropbear):
    link = tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, ".."
    with tarfile.open(tmp_path / "odd.tar", "w") as archive:
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    with pytest.raises(JobError, match="is out of place"):
        bench_on(dropbear).run({"env": File(tmp_path / "odd.tar", unpack=True)})


def test_no_file_of_a_job_lands_in_a_tree(env):
    bundle = Bundle("true", {**tree_of(env), "env/lib/more": Inline(b"")})
    with pytest.raises(InputError, match="would be inside 'env'"):
        cache.pack_folder(bundle.files, bundle.blobs)


def test_preflight_allows_for_libraries_in_a_tree(project, env, dropbear, monkeypatch):
    shutil.copy("/lib/x86_64-linux-gnu/libpcre2-8.so.0", env / "lib")
    files = {**tree_of(env), **gather([Path(shutil.copy("/bin/grep", project.folder / "program"))])}
    monkeypatch.setattr("orchestrator.runtimes.base.Target.files_for", lambda *_: files)
    job = {"command": "./program --version", "files": "program"}
    assert project.result(job, dropbear).error.code == "missing-library"
    project.ok({**job, "env": {"LD_LIBRARY_PATH": "env/lib"}}, dropbear)


def test_only_a_recipe_with_a_tree_takes_the_new_format(env, tmp_path):
    for files, number in [(gather([env / "lib/data"]), 1), (tree_of(env), 2)]:
        recipe.save_recipe(Bundle("true", files), device_at("local://", {}).spec, tmp_path)
        assert json.loads((tmp_path / recipe.NAME).read_text())["format"] == number
        assert recipe.load_recipe(tmp_path, tmp_path / "kept").bundle.files == files


@pytest.mark.slow
def test_a_job_with_a_tree_is_replayed_and_exported(project, env, monkeypatch):
    """The archive is gone by then, so both use the store's copy."""
    files = tree_of(env)
    monkeypatch.setattr("orchestrator.runtimes.base.Target.files_for", lambda *_: files)
    result = project.ok({"command": "env/bin/tool"})
    assert stdout_of(result) == "ran\n"
    shutil.rmtree(files["env"].source.parent)
    run = Path(result.artifacts).parent.name
    assert project.orch("replay", run, "job").stdout.startswith("ran\n")

    assert project.orch("replay", run, "job", "--export", "job.tar").returncode == 0
    subprocess.run(["tar", "-xf", "job.tar"], cwd=project.folder, check=True)
    exported = project.folder / "orch-job/jobs/job/env"
    assert contents_of(exported) == as_unpacked(env)
    (exported / "bin/tool").chmod(0o644)
    assert subprocess.check_output(["sh", project.folder / "orch-job/reproduce.sh"], text=True).startswith("ran\n")


@pytest.mark.parametrize("verify", [False, True])
def test_busybox_lists_each_of_thousands_of_files_once(verify, project, bench_on, dropbear):
    """An xargs that reads names twice can also join two, and the file that it loses seems not to have arrived."""
    files = gather(project.write(f"many/{index}", str(index)) for index in range(2500))
    bench = bench_on(dropbear)
    bench.set(verify=verify)
    listings = []
    bench.workspace.state.note_reading = listings.append
    bench.workspace.stage(Bundle("true", files), lambda *_: None)
    listed = re.findall(f" ({cache.BLOB_NAME})$", listings[0], re.MULTILINE)
    assert (len(listed), len(set(listed))) == (2500, 2500)
