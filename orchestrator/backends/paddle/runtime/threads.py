"""How many threads Paddle Lite runs on ARM, and on which cores. The rules are those of its `device_info.cc`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.backends.paddle.runtime.hardware import Hardware
from orchestrator.backends.paddle.runtime.options import Options
from orchestrator.devices.artifacts import OUT, LaunchFiles
from orchestrator.models.reading.protobuf import mapped
from orchestrator.results.types import Facts
from orchestrator.runtimes.base import Job

_UNBOUND = 3
_CHIP_NAMES = "chip-names.txt"
# Paddle Lite looks for a chip's name in these places only, so the name in the device's facts will not do.
_SAVE_CHIP_NAMES = (
    "{ grep -E 'Hardware|model name' /proc/cpuinfo; "
    f"getprop ro.product.board; getprop ro.board.platform; getprop ro.chipname; }} >{OUT}/{_CHIP_NAMES} 2>/dev/null"
)
# The numbers of big and little cores of the chips that it knows by name. The first match counts.
_NAMED_CHIPS = {
    "MT6795|MT6762|MT6755[TS]|MT675[023]|MSM8953": (8, 0),
    "SM8350|SA8155|SA8195|KONA|SM8150|SDM845|SDM660|SDM636|MSM8998|MSM8976|MSM8939": (4, 4),
    "MT6891|MT675[578]|MT6763|MT6771|KIRIN9[89]0": (4, 4),
    "SDM710|KIRIN810": (2, 6),
    "MSM8996": (2, 2),
    "MT679[79]": (2, 8),
    "MT6765|MT673[789]": (4, 0),
    "FT2000PLUS": (64, 0),
}
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
# OpenMP leaves the first when it is linked dynamically and the second when statically. The third is its own pool.
_THREADING_SIGNS = (rb"omp_set_num_threads", rb"OMP_NUM_THREADS", rb"4lite10ThreadPool")


def pinning_flags(job: Job[Options], hardware: Hardware) -> dict[str, int]:
    """In every other power mode the binary moves its threads to cores of its own choice, which undoes `cores`."""
    return {"power_mode": _UNBOUND} if job.spec.cores and hardware.cpu == "arm" else {}


def without_undone_cores(job: Job[Options], hardware: Hardware) -> tuple[Job[Options], list[str]]:
    """The job and its warnings. A `power_mode` that it asks for wins, so its result must not claim the `cores`."""
    mode = job.options.power_mode
    if mode in (None, _UNBOUND) or not pinning_flags(job, hardware):
        return job, []
    warning = (
        f"'cores' does not hold, because power_mode {mode} moves the threads to cores of Paddle Lite's choice; "
        "leave 'power_mode' out to pin them"
    )
    return replace(job, spec=job.spec.model_copy(update={"cores": []})), [warning]


def note_chip(job: Job[Options], hardware: Hardware) -> list[str]:
    """The shell lines that leave what `thread_warnings` needs."""
    return [_SAVE_CHIP_NAMES] if _wants_threads(job, hardware) else []


def thread_warnings(
    job: Job[Options], hardware: Hardware, facts: Facts, program: Path | None, launch: LaunchFiles
) -> list[str]:
    """The report echoes the number of threads that was asked for, however many ran."""
    if not _wants_threads(job, hardware):
        return []
    threads = job.options.threads or 1
    if program and not can_use_threads(program):
        return [f"only 1 of the {threads} threads ran: this build has no OpenMP, and no sign of --with_thread_pool=ON"]
    if job.spec.cores:
        pinned = len(set(job.spec.cores))
        return [f"{threads} threads were asked for, and 'cores' has only {pinned}"] if threads > pinned else []
    mode = job.options.power_mode or 0
    cores = usable_cores(mode, launch.text(_CHIP_NAMES), facts.core_mhz or [0] * (facts.cores or threads))
    if logged := re.search(r"truncate thread num to (\d{1,4})", launch.stderr):
        cores = int(logged[1])
    if threads <= cores:
        return []
    return [f"only {cores} of the {threads} threads ran: Paddle Lite finds no more cores for power_mode {mode}"]


def _wants_threads(job: Job[Options], hardware: Hardware) -> bool:
    return hardware.cpu == "arm" and (job.options.threads or 1) > 1


def can_use_threads(program: Path) -> bool:
    """Builds for macOS, and clang's for armv7, have no OpenMP. A wrapper script gets the benefit of the doubt."""
    content = mapped(program)
    return content[:4] not in _PROGRAM_STARTS or any(re.search(sign, content) for sign in _THREADING_SIGNS)


def usable_cores(power_mode: int, chip_names: str, core_mhz: Sequence[int]) -> int:
    named = (counts for names, counts in _NAMED_CHIPS.items() if re.search(names, chip_names.upper()))
    big, little = next(named, None) or _by_clock(core_mhz)
    if power_mode in (2, _UNBOUND):
        return big + little
    return big if power_mode in (0, 4) else little or big


def _by_clock(core_mhz: Sequence[int]) -> tuple[int, int]:
    """A core is big if it reaches the mean clock of the two ends of a sorted list.

    The sort swaps the cores' numbers but not their clocks, so with three clusters the ends are seldom the extremes.
    """
    order = list(range(len(core_mhz)))
    for first, clock in enumerate(core_mhz):
        for second in range(first + 1, len(core_mhz)):
            if clock < core_mhz[second]:
                order[first], order[second] = order[second], order[first]
    middle = (core_mhz[order[0]] + core_mhz[order[-1]]) // 2
    big = sum(clock >= middle for clock in core_mhz)
    return big, len(core_mhz) - big
