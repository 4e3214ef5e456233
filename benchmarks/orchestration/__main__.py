"""Times whole orch processes against their peers, taking turns, and prints a Markdown table of medians."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.orchestration.cases import MAIN_CASES
from benchmarks.orchestration.other_cases import OTHER_CASES
from benchmarks.orchestration.rig import Rig
from tests.lab import Lab, adb, debian, network, provisioning

CASES = OTHER_CASES | MAIN_CASES


def install_ansible(folder):
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, "ansible-core"], check=True)
    return folder / "bin/ansible-playbook"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    choices = f"by default {', '.join(MAIN_CASES)}; the others are {', '.join(OTHER_CASES)}"
    parser.add_argument("cases", nargs="*", metavar="CASE", help=choices)
    parser.add_argument("--all", action="store_true", help="run the other cases too")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--slow-rounds", type=int, default=3, help="for the cases in which a round takes 15 s or more")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown case {unknown.pop()}")
    if not (shutil.which("rsync") and shutil.which("scp")):
        sys.exit("The peers need rsync and the OpenSSH client; install them first.")

    with tempfile.TemporaryDirectory() as name:
        folder, cases = Path(name), CASES if arguments.all else arguments.cases or MAIN_CASES
        packages = debian.fetch()
        ansible = install_ansible(folder / "ansible") if "slower_peers" in cases else None
        environments = provisioning.fetch() if "provisioned" in cases else None
        network.confine()
        os.environ.update(adb.NO_DISCOVERY, ANDROID_ADB_SERVER_PORT=str(adb.SERVER_PORT), ORT_DISABLE_TELEMETRY="1")
        os.environ.pop("SSH_AUTH_SOCK", None)
        for part in ("lab", "host"):
            (folder / part).mkdir()
        with closing(Lab(packages, folder / "lab")) as lab:
            rig = Rig(lab, folder / "host", arguments.rounds, arguments.slow_rounds, ansible, environments)
            with rig.cleanup:
                print("| Case | Measured | Ratio | Target |\n|---|---|---|---|")
                for case, figures, ratio, target in (row for name in cases for row in CASES[name](rig)):
                    verdict = "" if target is None else f"≤ {target:g}: {'met' if ratio <= target else '**missed**'}"
                    print(f"| {case} | {figures} | {ratio:.3f} | {verdict} |", flush=True)


main()
