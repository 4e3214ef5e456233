"""One sweep on the lab's real daemons, while links are cut and devices, the adb server and orch itself are killed.

    python -m benchmarks.soak [--jobs 10000 --faults 1000 --keep FOLDER]

The seed fixes the order of the faults. The exit status is 1 if anything was lost, doubled, leaked or left behind.
"""

import argparse
import contextlib
import os
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path

import orchestrator
from benchmarks.soak import audit, bystanders, jobs
from benchmarks.soak.faults import Storm
from benchmarks.soak.fleet import Fleet
from tests.lab import Lab, adb, debian, dialects, network, provisioning
from tests.lab.images import link_or_copy
from tests.support import Project

FEWEST_JOBS, FEWEST_JOBS_A_FAULT = 100, 5


def soak(project, fleet, options):
    """Returns whether anything is wrong."""
    planned = jobs.describe(project, fleet, options.jobs)
    theirs = bystanders.plant(fleet)
    storm, begun = Storm(project, fleet, options.seed), time.monotonic()
    storm.rage(options.faults, options.jobs)
    took = time.monotonic() - begun
    print(f"\nseed {options.seed}: {options.jobs} jobs on {len(fleet.devices)} devices in {took:.0f} s")
    print(f"The slowest stop after a signal took {storm.orch.slowest_stop_s:.1f} s.")
    results = orchestrator.load_run().results
    show("Jobs", audit.jobs_by_kind(results))
    show("Faults", storm.struck)
    show("Recoveries", audit.recoveries(results, fleet))
    defects = {
        "faults that never struck": options.faults - storm.struck.total(),
        **storm.orch.defects(),
        **audit.of_jobs(results, planned),
        **audit.of_starts(fleet, storm.ended_by_a_fault),
        **audit.of_the_secret(project, results),
        **audit.of_leftovers(project, fleet, theirs),
        "users' files lost or changed": len(bystanders.harmed(theirs)),
    }
    show("Defects", defects)
    return any(defects.values())


def show(title, counts):
    print(f"\n{title}", *(f"{count:6}  {name}" for name, count in counts.items()), sep="\n")


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=500, help="default: %(default)s")
    parser.add_argument("--faults", type=int, default=50, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="a new folder, to keep the store, log and devices in"
    )
    options = parser.parse_args()
    if options.jobs < FEWEST_JOBS or not 0 <= options.faults <= options.jobs / FEWEST_JOBS_A_FAULT:
        parser.error(f"give at least {FEWEST_JOBS} jobs, and at most one fault for every {FEWEST_JOBS_A_FAULT}")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists already; name a new folder")
    return options


def isolate(folder):
    for name in [name for name in os.environ if name.startswith(("ADB_", "ANDROID_", "ORCH_", "SSH_", "XDG_"))]:
        del os.environ[name]
    os.environ.update({name: str(folder / name.lower()) for name in ("HOME", "ORCH_CACHE", "ORCH_STORE")})
    os.environ.update(ANDROID_ADB_SERVER_PORT=str(adb.SERVER_PORT), **adb.NO_OTHER_SERVER, TOKEN=jobs.SECRET)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Each resumed orch would compile its source again.
    # Under `&` this signal is ignored, and orch would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def main():
    options = parse_options()
    sys.stdout.reconfigure(line_buffering=True)
    packages, busybox, environments = debian.fetch(), dialects.fetch(), provisioning.fetch()
    network.confine()
    with contextlib.ExitStack() as cleanup:
        folder = Path(
            options.keep or cleanup.enter_context(tempfile.TemporaryDirectory(prefix="orch-soak-"))
        ).absolute()
        isolate(folder)
        shutil.copytree(environments, Path(os.environ["ORCH_CACHE"], "environments"), copy_function=link_or_copy)
        lab = cleanup.enter_context(contextlib.closing(Lab(packages, folder)))
        fleet = cleanup.enter_context(contextlib.closing(Fleet(lab, busybox, folder)))
        sys.exit(soak(Project(folder), fleet, options))


if __name__ == "__main__":
    main()
