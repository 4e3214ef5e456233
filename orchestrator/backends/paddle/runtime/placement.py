"""Where the model really ran. The report's `backend:` line only echoes the flag, so it is never used."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from orchestrator.backends.paddle.formats.nb import Kernel
from orchestrator.backends.paddle.runtime.hardware import OFFLOADS
from orchestrator.results.types import Layer, Placement, PlacementEvidence
from orchestrator.runtimes.base import Measurement

# These move data between devices and layouts; they are not the model's own work.
_PLUMBING = re.compile(r"feed|fetch|(io_copy|layout|calib)(_once|_inplace)?")
_GRAPH_NODE = re.compile(r'label="(\w+?)_\d+_op(_subgraph_\d+)?"')
_NO_DEVICE = ("The device list for nnadapter is null!", "No avaliable device found for nnadapter")
# A kernel cache's stamp holds the build, the precision, the platform, and the versions of the device and its driver.
_OPENCL_STAMP = re.compile(r"Precision: \w+; (.*?), \w+_PROFILE; (.*?); ")
_CPU_PLATFORM = re.compile(r"HSTR: (cpu|pthread|basic)\b|CPU Runtime")


@dataclass(frozen=True)
class _Witness:
    """One source's account of which operators were offloaded."""

    source: str
    offloaded: int
    on_cpu: Counter[str]

    @classmethod
    def of(cls, source: str, operators: Iterable[tuple[str, bool]]) -> _Witness:
        work = [(name, offloaded) for name, offloaded in operators if not _PLUMBING.fullmatch(name)]
        return cls(source, sum(offloaded for _, offloaded in work), Counter(name for name, away in work if not away))


def judge_placement(
    offload: str | None, stdout: str, stderr: str, kernels: list[Kernel] | None, layers: list[Layer]
) -> tuple[Placement, PlacementEvidence]:
    """For a run that succeeded. Paddle Lite aborts if an offloaded kernel cannot run, so a plan to offload is proof."""
    witnesses = list(_witnesses(stdout, kernels, layers))
    if offload is None and not any(witness.offloaded for witness in witnesses):
        return "cpu", PlacementEvidence(reasons=["only the CPU was asked for"])
    evidence = PlacementEvidence(
        reasons=[f"{one.source}: {one.offloaded} offloaded, {one.on_cpu.total()} on the CPU" for one in witnesses]
    )
    programs = dict.fromkeys(re.findall(r"Create program for (\w+)", stderr))
    evidence.reasons += [f"the {name} HAL logged that it created a program" for name in programs]
    if witnesses:
        best = witnesses[0]
        evidence.cpu_operators = dict(best.on_cpu)
        return ("fallback" if not best.offloaded else "partial" if best.on_cpu else "accelerator"), evidence
    if sign := next((sign for sign in _NO_DEVICE if sign in stderr), None):
        return "fallback", PlacementEvidence(reasons=[f"the binary said: {sign}"])
    evidence.reasons.append("no kernel list, partition dump or profile shows what was left on the CPU")
    return "unknown", evidence


def judge_opencl_device(measurement: Measurement, stderr: str, stamp: str) -> None:
    """Where OpenCL has no GPU, Paddle Lite takes a CPU device instead, and its kernels still count as OpenCL's."""
    reasons = measurement.evidence.reasons
    platform = ", ".join(found.groups()) if (found := _OPENCL_STAMP.search(stamp)) else ""
    if platform:
        reasons.append(f"the OpenCL platform is {platform}")
    logged = re.search(r"\bdevice_type:(\w+)", stderr)
    if logged[1] == "CPU" if logged else _CPU_PLATFORM.search(platform):
        measurement.placement = "fallback"
        reasons.insert(0, "OpenCL found no GPU, and ran its kernels on the CPU")


def _witnesses(stdout: str, kernels: list[Kernel] | None, layers: list[Layer]) -> Iterator[_Witness]:
    """The most direct first: what was timed, what was in the file, what the converter planned."""
    if layers:
        places = ((layer.operator, (layer.place or "").startswith(OFFLOADS)) for layer in layers)
        yield _Witness.of("the profile's rows", places)
    if kernels:
        yield _Witness.of("the .nb's kernels", ((kernel.operator, kernel.target in OFFLOADS) for kernel in kernels))
    if clusters := re.search(r"^subgraph clusters: (\d{1,9})", stdout, re.MULTILINE):
        nodes = [(name, bool(subgraph)) for name, subgraph in _GRAPH_NODE.findall(stdout)]
        if nodes or int(clusters[1]) == 0:
            yield _Witness.of(f"the partition dump's {clusters[1]} subgraphs", nodes)
