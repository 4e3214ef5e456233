"""What a finished soak is checked for. Each defect is printed as well as counted."""

import gzip
import os
import tarfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.soak.jobs import SECRET, gave_its_own_output, kind_of, label_of
from tests.faults.support import jobs_on, leases_on
from tests.support import workdir_of

HEARTBEAT_S = 5  # A supervisor's last `sleep` may outlive it by this long.


def jobs_by_kind(results):
    return Counter(kind_of(result.job) for result in results)


def recoveries(results, fleet):
    starts = fleet.starts()
    return {
        "jobs started again": starts.total() - len(starts),
        "retries used": sum(len(result.attempts) for result in results),
    }


def of_jobs(results, planned):
    recorded = Counter(map(label_of, results))
    stdouts = _stdouts(Path(results[0].artifacts).parent)
    good = [result for result in results if result.status == "ok"]
    wrong = [one for one in good if not gave_its_own_output(one, stdouts.get(Path(one.artifacts).name, ""))]
    return _counted(
        {
            "jobs lost": planned - recorded.keys(),
            "jobs recorded twice": list((recorded - Counter(planned)).elements()),
            "jobs failed": [f"{label_of(one)}: {one.error}" for one in results if one.status != "ok"],
            "jobs with wrong output": [one.artifacts for one in wrong],
        }
    )


def of_starts(fleet, ended_by_a_fault):
    starts = fleet.starts()
    return _counted(
        {"jobs run twice for no reason": list((starts - Counter(set(starts)) - ended_by_a_fault).elements())}
    )


def of_leftovers(project, fleet, theirs):
    """The last step is `orch clean`, which must empty the devices of all but the users' files."""

    def on_devices(find):
        found = (path for device in fleet.devices.values() for path in find(device))
        return [path for path in found if not any(one.is_relative_to(path) for one in theirs)]

    def inside(*folders):
        return on_devices(lambda device: [path for name in folders for path in workdir_of(device).glob(f"{name}/*")])

    time.sleep(HEARTBEAT_S + 1)
    store = Path(os.environ["ORCH_STORE"])
    left = {
        "processes left": [f"{name}: {line}" for name, device in fleet.devices.items() for line in _strays(device)],
        "leases left": on_devices(leases_on),
        "job folders left": on_devices(jobs_on),
        "unfinished transfers left": [*inside("incoming", "spool"), *store.rglob("*.part")],
    }
    cleanings = [project.orch("clean", "--inventory", "lab.yaml"), project.orch("clean")]
    left["failures of orch clean"] = [done.stdout + done.stderr for done in cleanings if done.returncode]
    left["files left after orch clean"] = inside("cache", "incoming", "jobs", "spool")
    return _counted(left) | {"children found alive after their job": fleet.escapees}


def of_the_secret(project, results):
    """The soak's folder holds the store, the cache, all that orch printed, and the devices' storage."""
    found = [path for path in project.folder.rglob("*") if _holds_the_secret(path)]
    # The database compresses its documents, which would hide the secret from a plain search.
    found += [result.artifacts for result in results if SECRET in result.model_dump_json()]
    return _counted({"files that hold the secret": found})


def _holds_the_secret(path):
    if path.is_symlink() or not path.is_file():
        return False
    content = path.read_bytes()
    return SECRET.encode() in (gzip.decompress(content) if path.name == "launches.tar.gz" else content)


def _stdouts(run_folder):
    """By the name of each result's folder. A finished run has packed some of them."""
    found = {path.parts[-3]: path.read_text() for path in run_folder.glob("*/launch-1/stdout.log")}
    for path in run_folder.glob("launches.tar.gz"):
        with tarfile.open(path) as archive:
            for member in archive:
                folder, _, name = member.name.partition("/")
                if name == "launch-1/stdout.log":
                    found[folder] = archive.extractfile(member).read().decode()
    return found


def _strays(device):
    daemon = device.sandbox.daemon_pids()
    return [line for pid, line in device.sandbox.processes().items() if pid not in daemon]


def _counted(defects):
    for name, cases in defects.items():
        for case in list(cases)[:20]:
            print(f"{name}: {case}")
    return {name: len(cases) for name, cases in defects.items()}
