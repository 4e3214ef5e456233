"""Reads `npu-smi info`, whose table has two rows for each chip, and columns that vary with the chip and driver."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.runtimes.text import number

# A login without a terminal may lack its folders. A hung driver must not cost the job its timings, though a
# default Buildroot has no `timeout` to see to that.
NPU_SMI = 'PATH="$PATH:/usr/local/bin:/usr/local/sbin" $(type timeout >/dev/null 2>&1 && echo timeout 30) npu-smi info'

_CELL = r"\s*([^|]*?)\s*\|"
_ROW = re.compile(rf"\s*\|\s*(\d{{1,9}})\b{_CELL * 3}\s*")  # The process table's rows have a fourth cell.


@dataclass(frozen=True)
class Usage:
    used: int
    total: int


@dataclass(frozen=True)
class Chip:
    npu: int  # This numbers the card.
    chip: int  # This numbers the chip on that card.
    device: int | None  # It comes from the Device or Phy-ID column.
    name: str
    health: str
    bus_id: str | None
    power_w: float | None
    temperature_c: float | None
    ai_core_percent: float | None
    memory_mb: Usage | None
    hbm_mb: Usage | None

    @property
    def soc_version(self) -> str:
        return "Ascend" + self.name.removeprefix("Ascend")


def read_version(text: str) -> str | None:
    match = re.search(r"\|\s*npu-smi\s+(\S+)", text)
    return match[1] if match else None


def read_chips(text: str) -> list[Chip]:
    rows = [_ROW.fullmatch(" ".join(line.split())) for line in text.splitlines()]  # Runs of spaces slow the pattern.
    return [_chip(upper, lower) for upper, lower in pairwise(rows) if upper and lower and _is_chip(upper, lower)]


def _is_chip(upper: re.Match[str], lower: re.Match[str]) -> bool:
    """Only an upper row has a word for the chip's health, and only a lower one has a bus id or `NA`."""
    return upper[3].isalpha() and upper[3] != "NA" and (":" in lower[3] or lower[3] == "NA")


def _chip(upper: re.Match[str], lower: re.Match[str]) -> Chip:
    power, temperature = [*upper[4].split(), "", ""][:2]
    usages = [Usage(int(used), int(total)) for used, total in re.findall(r"\b(\d{1,18})\s*/\s*(\d{1,18})", lower[4])]
    present = [usage if usage.total else None for usage in usages]  # A chip with only HBM shows "0 / 0".
    memory, hbm = [*present, None, None][:2]
    return Chip(
        npu=int(upper[1]),
        chip=int(lower[1]),
        device=int(lower[2]) if re.fullmatch(r"\d{1,9}", lower[2]) else None,
        name=upper[2],
        health=upper[3],
        bus_id=None if lower[3] == "NA" else lower[3],
        power_w=number(power),
        temperature_c=number(temperature),
        ai_core_percent=number(lower[4].partition(" ")[0]),
        memory_mb=memory,
        hbm_mb=hbm,
    )


def chosen_chip(chips: list[Chip], device_id: int, visible_devices: str | None) -> Chip | None:
    """AscendCL counts from 0 whatever the cards' numbers are, and only among ASCEND_RT_VISIBLE_DEVICES if it is set."""
    positions = [int(word) for word in re.findall(r"\d{1,9}", visible_devices or "")] or range(len(chips))
    try:
        return chips[positions[device_id]]
    except IndexError:
        return None
