"""Full disks, on the device and on the host."""

import contextlib
import json

from tests.faults.support import codes, noted, on_a_small_host, started
from tests.support import workdir_of

MB = 1_000_000


def using(project, names, size=2 * MB):
    """A job for each letter, which needs a file of that letter."""
    return {
        f"{number}-{name}": {"command": "true", "files": [project.write(name, name.encode() * size)]}
        for number, name in enumerate(names)
    }


def cached_on(device):
    return "".join(sorted(file.read_text()[0] for file in (workdir_of(device) / "cache").iterdir()))


def test_a_full_device_loses_the_files_used_longest_ago(project, start_device):
    phone = start_device("android", disk=9 * MB)
    results = project.run(using(project, "abcad"), phone)
    assert [(result.error, result.bytes_pushed) for result in results][3:] == [(None, 0), (None, 2 * MB)]
    assert cached_on(phone) == "acd"


def test_a_device_with_no_room_even_for_a_job_folder_loses_only_what_it_must(project, start_device):
    phone = start_device("android", disk=9 * MB)
    project.run(using(project, "abc"), phone)
    with contextlib.suppress(OSError):
        (phone.home / "filler").write_bytes(bytes(9 * MB))
    assert project.run(using(project, "c"), phone)[0].error is None
    assert cached_on(phone) == "bc"


def test_a_job_that_can_never_fit_does_not_cost_the_cache(project, start_device):
    phone = start_device("android", disk=5 * MB)
    _, large = project.run(using(project, "a") | using(project, "z", 6 * MB), phone)
    assert (large.error.code, large.attempts, cached_on(phone)) == ("no-space", [], "a")


def test_the_cache_keeps_to_its_limit(project, dropbear):
    project.run(using(project, "abac", MB), {"board": {**dropbear.entry, "cache_limit": "2.5MB"}})
    assert cached_on(dropbear) == "ac"


def test_a_full_host_stops_the_run_which_can_then_be_resumed(project, dropbear, lab):
    large = {**noted("large", "head -c 3000000 /dev/zero >out"), "collect": "out"}
    project.describe({"small": noted("small"), "large": large, "last": noted("last")}, dropbear)
    script = "head -c 8000000 /dev/zero >disk/filler; {run} >full.json; rm disk/filler; {run} --resume latest"
    done = on_a_small_host(project, lab, script)

    error = json.loads((project.folder / "full.json").read_text())["error"]
    assert ("No space left" in error["message"], "--resume" in error["fix"]) == (True, True), done.stderr
    assert codes(json.loads(done.stdout)["results"]) == ["ok"] * 3
    assert started(dropbear) == ["small", "large", "large", "last"]


def test_files_too_large_for_the_host_fail_only_their_job_and_leave_its_logs(project, dropbear, lab):
    large = {**noted("large", "echo said; head -c 30000000 /dev/zero >out"), "collect": "out"}
    # These arrive as one file, and fill the disk only as they are unpacked.
    copies = "head -c 2000000 /dev/zero >out; for n in 1 2 3 4 5 6; do ln out out$n; done"
    jobs = {"large": large, "links": {**noted("links", copies), "collect": "out*"}, "last": noted("last")}
    project.describe(jobs, dropbear)
    done = on_a_small_host(
        project, lab, "{run} >run.json; cat disk/runs/*/*-large/*/stdout.log; find disk -size +1024k"
    )

    results = json.loads((project.folder / "run.json").read_text())["results"]
    assert (codes(results), done.stdout) == (["no-space", "no-space", "ok"], "said\n")
    assert "too large for the host's disk" in results[0]["error"]["message"]
    assert started(dropbear) == ["large", "links", "last"]
