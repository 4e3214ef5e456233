"""One sweep on the lab's real daemons, while links are cut and devices, the adb server and orch itself are killed.

    python -m benchmarks.soak

The seed fixes which fault strikes which device after how many jobs. The exit status is 1 if anything was lost or left.
"""

import argparse
import contextlib
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import orchestrator
from tests.faults.support import Sweep, job_processes, jobs_on, leases_on, noted, started
from tests.lab import Lab, adb, debian, network
from tests.support import Project, eventually, stdout_of

DEVICES = ["android"] * 4 + ["dropbear"] * 2 + ["openssh"] * 2
JOBS_ON_EACH, POOL_JOBS = 40, 180
JOBS = JOBS_ON_EACH * len(DEVICES) + POOL_JOBS
FAULTS = {"link cut": 70, "reboot": 25, "adb server kill": 5, "host kill": 20}
LAST_FAULT = JOBS * 9 // 10  # later ones could find the sweep over
HEARTBEAT_S = 5  # how long a supervisor's last `sleep` may outlive it


def describe(project, devices):
    def jobs(name, count):
        label = f"{name}-$ORCH_OPT_N"
        return {**noted(label, f"sleep 0.6; echo {label}"), "matrix": {"n": list(range(count))}, "files": ["data"]}

    project.write("data", bytes(100_000))
    # Faults come far thicker here than in any lab, so one job may meet several.
    entries = {name: {**device.entry, "tags": [device.kind], "retries": 10} for name, device in devices.items()}
    project.describe(
        {"own": jobs("own", JOBS_ON_EACH), "pool": {**jobs("pool", POOL_JOBS), "pool": "android"}}, entries
    )


def schedule(seed, devices):
    """(jobs started, fault, device), in order."""
    dice = random.Random(seed)
    faults = Counter(FAULTS).elements()
    return sorted((dice.randrange(1, LAST_FAULT), fault, dice.choice(list(devices))) for fault in faults)


def sweep_under_fire(project, lab, devices, seed):
    """Returns the faults that struck while the sweep was running."""
    struck, sweep = Counter(), Sweep(project)
    try:
        for due, fault, name in schedule(seed, devices):
            eventually(lambda: sweep.ended or starts_on(devices) >= due, 300)  # noqa: B023 (it is called at once)
            if sweep.ended:
                break
            struck[fault] += 1
            if fault == "link cut":
                devices[name].cut_links()
            elif fault == "reboot":
                devices[name].reboot()
            elif fault == "adb server kill":
                lab.adb_server.restart()
            else:
                sweep.kill()
                sweep = Sweep(project, "--resume", "latest")
        if sweep.process.wait(600):
            print(sweep.said[-3000:], file=sys.stderr)
    finally:
        sweep.kill()
    return struck


def starts_on(devices):
    return sum(len(started(device)) for device in devices.values())


def defects(results, devices, struck):
    """Each must be zero."""
    recorded = Counter(result.identity for result in results)
    good = [result for result in results if result.status == "ok"]
    time.sleep(HEARTBEAT_S + 1)
    return {
        "faults that came too late": sum(FAULTS.values()) - struck.total(),
        "jobs lost": JOBS - len(recorded),
        "jobs recorded twice": len(results) - len(recorded),
        "jobs failed": len(results) - len(good),
        "jobs with another's output": sum(stdout_of(one) != f"{one.job}-{one.params['n']}\n" for one in good),
        "restarts that no reboot explains": max(0, starts_on(devices) - JOBS - struck["reboot"]),
        "orphan processes": sum(len(job_processes(device)) for device in devices.values()),
        "orphan leases": sum(len(leases_on(device)) for device in devices.values()),
        "orphan job folders": sum(len(jobs_on(device)) for device in devices.values()),
    }


def soak(folder, lab, seed):
    devices = {f"{kind}-{number}": lab.start(kind) for number, kind in enumerate(DEVICES)}
    project, begun = Project(folder), time.monotonic()
    describe(project, devices)
    struck = sweep_under_fire(project, lab, devices, seed)
    print(f"seed {seed}: {JOBS} jobs on {len(devices)} devices in {time.monotonic() - begun:.0f} s")
    results = orchestrator.load_run().results
    found = defects(results, devices, struck)
    for name, count in {**struck, "jobs started again": starts_on(devices) - JOBS, **found}.items():
        print(f"{count:5}  {name}")
    for result in results:
        if result.error:
            print(f"{result.identity}: {result.error.code}: {result.error.message}")
    return any(found.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    packages = debian.fetch()
    network.confine()
    with tempfile.TemporaryDirectory(prefix="orch-soak-") as scratch:
        folder = Path(scratch)
        for name in [name for name in os.environ if name.startswith(("ADB_", "ANDROID_", "SSH_"))]:
            del os.environ[name]
        os.environ.update({name: str(folder / name.lower()) for name in ("HOME", "ORCH_CACHE", "ORCH_STORE")})
        os.environ.update(ANDROID_ADB_SERVER_PORT=str(adb.SERVER_PORT), **adb.NO_OTHER_SERVER)
        with contextlib.closing(Lab(packages, folder)) as lab:
            sys.exit(soak(folder, lab, seed))


if __name__ == "__main__":
    main()
