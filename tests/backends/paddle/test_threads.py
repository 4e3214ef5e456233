"""How many threads run on ARM, and where."""

import os
import subprocess
from pathlib import Path

import pytest

from orchestrator.backends.paddle.runtime.threads import can_use_threads, usable_cores
from tests.backends.paddle.support import ARM_PHONE, NB, STAND_IN, given, replay

JOB = {"model": NB / "tiny_v213_arm.nb"}
CORES = sorted(os.sched_getaffinity(0))
THREE_CLUSTERS = [2016] * 3 + [2803] * 4 + [3187]


def test_pinned_cores_hold(project, start_device):
    phone = start_device("android", props=ARM_PHONE)
    job = {**JOB, "cores": CORES[:1], "options": {"threads": 2}}
    result = replay(project, phone, "ok_nb", job, BIG_CORES=f"{1 << CORES[-1]:x}")
    assert Path(result.artifacts, "given-cores").read_text().split()[1] == result.evidence.thermal.cores
    assert given(result, "flags")["power_mode"] == "3"
    assert "2 threads were asked for, and 'cores' has only 1" in result.warnings


def test_a_power_mode_that_undoes_cores_runs_and_claims_no_pinning(project, start_device):
    phone = start_device("android", props=ARM_PHONE)
    result = replay(project, phone, "ok_nb", {**JOB, "cores": CORES[:1], "options": {"power_mode": 0}})
    assert (result.status, given(result, "flags")["power_mode"], result.evidence.thermal.cores) == ("ok", "0", None)
    assert "'cores' does not hold, because power_mode 0" in " ".join(result.warnings)


@pytest.mark.parametrize(
    ("mode", "chip", "clocks", "cores"),
    [
        (0, "", THREE_CLUSTERS, 1),
        (1, "", THREE_CLUSTERS, 7),
        (2, "", THREE_CLUSTERS, 8),
        (0, "kona", THREE_CLUSTERS, 4),
        (0, "Hardware : Qualcomm Technologies, Inc SDM710", [], 2),
        (4, "", [1800] * 4 + [2400] * 4, 4),
        (0, "mt6762", [2000] * 4 + [1500] * 4, 8),
        (1, "", [1500] * 4, 4),
    ],
)
def test_the_big_cores_are_those_that_paddle_lite_would_find(mode, chip, clocks, cores):
    assert usable_cores(mode, chip, clocks) == cores


@pytest.mark.parametrize(("platform", "ran"), [("kalama", 1), ("kona", 4)])
def test_threads_beyond_the_big_cores_draw_a_warning(project, start_device, platform, ran):
    clocks = {
        f"/sys/devices/system/cpu/cpu{n}/cpufreq/cpuinfo_max_freq": b"%d000\n" % mhz
        for n, mhz in enumerate(THREE_CLUSTERS)
    }
    props = {**ARM_PHONE, "ro.board.platform": platform, "ro.soc.model": "SM8250"}
    phone = start_device("android", props=props, files=clocks)
    result = replay(project, phone, "ok_nb", {**JOB, "options": {"threads": 5}})
    assert f"only {ran} of the 5 threads ran" in " ".join(result.warnings)


@pytest.mark.slow
def test_a_build_without_openmp_is_known_by_its_content(project):
    source = "#ifdef _OPENMP\n#include <omp.h>\nint main() { omp_set_num_threads(2); }\n#else\nint main() {}\n#endif\n"
    for name, flags in {"plain": [], "dynamic": ["-fopenmp"], "static": ["-fopenmp", "-static"]}.items():
        command = ["gcc", "-s", *flags, project.write("main.c", source), "-o", project.folder / name]
        subprocess.run(command, check=True, capture_output=True)
        assert can_use_threads(project.folder / name) == bool(flags)
    assert can_use_threads(STAND_IN)
