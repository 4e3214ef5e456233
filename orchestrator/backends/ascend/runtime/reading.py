"""From a launch's files to a measurement."""

from __future__ import annotations

import re
from dataclasses import asdict

from orchestrator.backends.ascend.runtime.npu_smi import chosen_chip, read_chips, read_version
from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.runtimes.agent import read_engine_report
from orchestrator.runtimes.base import Measurement

NPU_SMI_LOG = "npu-smi.log"


def read_launch(launch: LaunchFiles, device_id: int) -> Measurement:
    measurement = read_engine_report(launch)
    reported = launch.envelope["report"].get("ascend")
    details = measurement.details = dict(reported) if isinstance(reported, dict) else {}
    measurement.placement = "accelerator"
    measurement.evidence.reasons = [
        f"aclmdlExecute ran the compiled model on NPU {device_id} ({details.get('soc') or 'unnamed'})",
        "AscendCL fails rather than fall back to the host's CPU",
    ]
    measurement.warnings += re.findall(r"^while releasing the NPU: .*", launch.stderr, re.MULTILINE)
    _add_chips(measurement, launch.text(NPU_SMI_LOG), device_id)
    return measurement


def set_aside_aipp_outputs(measurement: Measurement) -> None:
    """With AIPP the chip was not given what the source model takes, so the two models' outputs cannot be compared."""
    if names := measurement.details.get("aipp_inputs"):
        measurement.tensors = [None] * len(measurement.tensors)
        measurement.why_no_tensors = (
            f"AIPP makes {' and '.join(names)} an image, so it was fed random pixels and the outputs are unchecked; "
            "to check them, run the .om file with an image's bytes as 'data', and 'golden' files"
        )
        measurement.warnings.append(measurement.why_no_tensors)


def name_the_gear(measurement: Measurement) -> None:
    if gears := measurement.details.get("gears"):
        shapes = ", ".join(f"{one['name']} {one['shape']}" for one in measurement.details["inputs"])
        measurement.warnings.append(
            f"the model was built for {len(gears)} sets of shapes, and ran with the smallest: {shapes}; "
            "choose one under 'inputs', or with --shape"
        )


def _add_chips(measurement: Measurement, table: str, device_id: int) -> None:
    chips = read_chips(table)
    measurement.details["chips"] = list(map(asdict, chips))
    if version := read_version(table):
        measurement.versions["npu-smi"] = version
    chip = chosen_chip(chips, device_id, str(measurement.details.get("visible_devices") or ""))
    if chip is None:
        measurement.warnings.append(f"`npu-smi info` did not show NPU {device_id}; see the launch's {NPU_SMI_LOG}")
        return
    measurement.details["chip"] = asdict(chip)
    if chip.temperature_c is not None:
        measurement.launch_details["npu_temperature_c"] = chip.temperature_c
    if chip.health != "OK":
        measurement.warnings.append(f"npu-smi gives the health of NPU {device_id} as {chip.health}")
