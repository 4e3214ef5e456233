"""One table of jobs, on devices that behave as other releases' userlands do."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import orchestrator
from orchestrator.debug.doctor import examine
from orchestrator.devices.facts import read_device
from orchestrator.devices.remote import cache
from orchestrator.devices.remote.link import Link
from orchestrator.sweep.planning.lookup import device_at
from tests.backends.paddle.support import MODELS, replay
from tests.devices.remote.test_sync import CAT, overwrite
from tests.faults.support import assert_tidy, held, let_go, started
from tests.lab.dialects import DIALECTS, SMALL_TAR, Dialect
from tests.support import eventually, stdout_of, workdir_of


def failed_checks(device):
    return {
        one.name: one.detail for one in examine(device_at(device.url, device.entry), print) if one.status == "failed"
    }


def cached_on(device):
    return list((workdir_of(device) / "cache").iterdir())


def test_a_file_is_pushed_once_and_a_warm_job_takes_one_command(project, any_dialect, caplog):
    project.write("data.txt", "hello")
    with caplog.at_level("DEBUG", "orch.commands"):
        results = project.run({"cold": CAT, "warm": CAT}, any_dialect)
    assert [(one.error, one.bytes_pushed, stdout_of(one)) for one in results] == [
        (None, 5, "hello"),
        (None, 0, "hello"),
    ]
    # The facts and the lease; a listing, a push and a launch; the warm job; the lease again.
    assert len(re.findall(r" ms, status \d+: ", caplog.text)) == 7
    assert project.ok(CAT, any_dialect).bytes_pushed == 0


def test_an_altered_cache_is_mended(project, any_dialect):
    project.write("data.txt", "hello")
    project.ok(CAT, any_dialect)
    (blob,) = cached_on(any_dialect)
    for content, keep_mtime, verify in [(b"he", True, False), (b"jello", False, False), (b"jello", True, True)]:
        overwrite(blob, content, keep_mtime=keep_mtime)
        result = project.ok(CAT, any_dialect, verify=verify)
        assert (result.bytes_pushed, stdout_of(result)) == (5, "hello")
    assert project.ok(CAT, any_dialect, verify=True).bytes_pushed == 0


def test_a_full_cache_loses_its_oldest_file(project, any_dialect):
    jobs = {name: {"files": project.write(name, name * 60_000), "command": "true"} for name in "ab"}
    project.run(jobs, {"device": {**any_dialect.entry, "cache_limit": "100kB"}})
    assert [file.read_text()[0] for file in cached_on(any_dialect)] == ["b"]


def test_the_exit_status_is_the_jobs_own_and_its_files_are_collected(project, any_dialect):
    jobs = {
        "late failure": {"command": "sleep 0.5; echo why >&2; exit 3"},
        "late file": {"command": "sleep 0.5; mkdir d; echo made >d/out.txt", "collect": "d", "launches": 2},
    }
    failure, success = project.run(jobs, any_dialect)
    assert failure.error.message == "the command exited with status 3: why"
    assert (success.error, Path(success.artifacts, "d/out.txt").read_text()) == (None, "made\n")
    assert min(launch.wall_ms for launch in success.launches) >= 490


def test_the_deadline_ends_the_job_and_its_children(project, any_dialect):
    result = project.result({"command": "echo before; env -i sleep 301 & sleep 302", "timeout": 1}, any_dialect)
    assert (result.error.code, stdout_of(result)) == ("timeout", "before\n")
    assert_tidy(any_dialect)


def test_a_launch_is_rejoined_after_a_dropped_link(project, any_dialect):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.ok, {**held("a"), "timeout": 30}, any_dialect)
        eventually(lambda: started(any_dialect))
        any_dialect.cut_links()
        let_go(any_dialect)
    assert (stdout_of(running.result()), started(any_dialect)) == ("a is done\n", ["a"])
    assert "the link dropped" in running.result().warnings[0]


def test_after_a_reboot_the_job_runs_again_on_files_that_are_checked(project, any_dialect):
    job = {**held("$(cat data.txt)"), "files": project.write("data.txt", "hello"), "timeout": 30}
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.ok, job, any_dialect)
        eventually(lambda: started(any_dialect))
        overwrite(*cached_on(any_dialect), b"jello", keep_mtime=True)
        any_dialect.reboot()
        let_go(any_dialect)
    assert (len(running.result().attempts), started(any_dialect)) == (1, ["hello", "hello"])


def test_a_kits_program_runs(project, any_dialect):
    result = replay(project, any_dialect, "ok_combined", {"model": MODELS / "tiny"})
    assert (result.error, result.facts.abi, result.latency_ms.avg > 0) == (None, "x86_64", True)


@pytest.mark.parametrize("name", [name for name, dialect in DIALECTS.items() if dialect.without])
def test_a_dialect_really_lacks_what_it_leaves_out(start_dialect, name):
    line = f"for tool in {DIALECTS[name].without}; do command -v $tool; done; echo end"
    (result,) = orchestrator.execute(line, inventory={"devices": {"device": start_dialect(name).entry}})
    assert result.stdout == "end\n"


@pytest.mark.parametrize("dialect", [Dialect("android", "printf"), "rv1106"], ids=["android", "rv1106"])
def test_without_printf_the_lease_still_keeps_others_out(project, start_dialect, dialect):
    device = start_dialect(dialect)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(project.ok, {**held("a"), "timeout": 30}, device)
        eventually(lambda: started(device))
        (other,) = orchestrator.execute("true", inventory=project.folder / "lab.yaml", wait=0)
        let_go(device)
    assert (running.result().error, other.error.code, "@" in other.error.message) == (None, "busy", True)


def test_without_printf_a_small_tar_is_still_noticed(start_dialect):
    phone = start_dialect(Dialect("android", "printf", {"tar": SMALL_TAR}))
    spec = device_at(phone.url, phone.entry).spec
    with closing(Link(spec, print)) as link:
        assert not read_device(link, spec)[1].tar_takes_large_members


def test_doctor_passes_each_dialect(any_dialect):
    assert failed_checks(any_dialect) == {}


def test_doctor_passes_each_kind_of_device(any_device):
    assert failed_checks(any_device) == {}


@pytest.mark.parametrize(
    ("dialect", "code", "check", "said"),
    [
        (Dialect("dropbear", "tar xargs"), "missing-tool", "shell tools", "has no tar, xargs"),
        (Dialect("android", "sleep"), "missing-tool", "shell tools", "has no sleep"),
        (
            Dialect("dropbear", wrapped={"tar": "echo tar: broken >&2; exit 1"}),
            "bad-workdir",
            "trial job",
            "tar: broken",
        ),
    ],
)
def test_a_device_that_cannot_work_is_refused_before_any_push_and_fails_doctor(
    project, start_dialect, dialect, code, check, said
):
    device = start_dialect(dialect)
    project.write("data.txt", "hello")
    result = project.result(CAT, device)
    assert (result.error.code, result.bytes_pushed, said in result.error.message) == (code, 0, True)
    assert said in failed_checks(device)[check]


def test_cores_without_taskset_is_refused_before_any_push(project, start_dialect):
    project.write("data.txt", "hello")
    result = project.result({**CAT, "cores": [0]}, start_dialect("buildroot"))
    assert (result.error.message, result.bytes_pushed) == ("the device has no taskset, which 'cores' needs", 0)


def test_a_device_that_cannot_hash_is_sent_its_files_again_to_verify_them(project, start_dialect):
    device = start_dialect(Dialect("dropbear", "sha256sum sha1sum md5sum"))
    project.write("data.txt", "hello")
    assert [project.ok(CAT, device, verify=verify).bytes_pushed for verify in (False, False, True)] == [5, 0, 5]


def test_a_status_that_is_not_the_jobs_own_is_never_a_success(project, start_dialect):
    """This setsid passes the trial, and forks only for the job itself."""
    setsid = f'case $2 in *launch.sh) {DIALECTS["android-11"].wrapped["setsid"]} ;; *) exec toybox setsid "$@" ;; esac'
    result = project.result(
        {"command": "sleep 1; exit 3"}, start_dialect(Dialect("android", wrapped={"setsid": setsid}))
    )
    assert (result.status, result.error.message) == ("failed", "the launch left no exit status")


@pytest.mark.parametrize("name", ["rv1106", "yocto"])
def test_the_userlands_abi_and_the_chip_are_read_without_the_usual_flags(project, start_dialect, name):
    files = {
        "/bin/uname": b"#!/bin/sh\necho Linux 5.10 aarch64\n",
        "/sys/firmware/devicetree/base/compatible": b"acme,cam\0rockchip,rv1106\0",
    }
    facts = project.ok({"command": "true"}, start_dialect(name, files)).facts
    assert (facts.abi, facts.soc) == ("x86_64", "rv1106")


def test_a_file_goes_in_parts_only_to_a_tar_that_needs_it(project, start_dialect, monkeypatch):
    monkeypatch.setattr(cache, "LARGE_MEMBER", 10_000)
    monkeypatch.setattr(cache, "PART_BYTES", 1000)
    content = b"#!/bin/sh\nexit 0\n" + os.urandom(12_000)
    job = {"files": project.write("tool", content, 0o755), "command": "./tool"}
    spying = {"/system/bin/touch": b'#!/system/bin/mksh\n: >$TMPDIR/joined; exec toybox touch "$@"\n'}
    for name, in_parts in {"android-7": True, "android-11": False}.items():
        device = start_dialect(name, spying)
        assert [project.ok(job, device).bytes_pushed for _ in range(2)] == [len(content), 0]
        assert ([file.read_bytes() for file in cached_on(device)], (device.home / "joined").exists()) == (
            [content],
            in_parts,
        )


@pytest.mark.toolchain  # It is slow, since it moves 2 GiB.
def test_a_file_of_2_gib_reaches_an_old_phone(project, start_dialect):
    with (project.folder / "large").open("wb") as file:
        file.seek(1 << 31)
        file.write(b"end")
    device = start_dialect("android-7")
    try:
        assert stdout_of(project.ok({"files": "large", "command": "tail -c 3 large"}, device)) == "end"
    finally:
        for file in cached_on(device):
            file.unlink()
