"""The step from ONNX to `.om`, with the host's atc."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from orchestrator.backends.ascend.workers.atc import host_identity
from orchestrator.models.building.steps import Step
from orchestrator.models.toolchains.tools import Tool
from orchestrator.spec.fields import Problem, Text, folder_of
from orchestrator.spec.steps import StepOptions


def _ascend_soc(value: Any) -> str:
    match = re.fullmatch(r"(?:ascend)? ?(\d{3}\w*(?:-\d)?)", str(value).strip(), re.IGNORECASE)
    if not match:
        raise Problem(f"'{value}' is not an Ascend chip", "Write Ascend and npu-smi's name for it, as in Ascend310P3.")
    # Most names are all capitals, so one in lower case is put right. Others, such as Ascend910ProB, stay as written.
    return "Ascend" + (match[1].upper() if match[1].islower() else match[1])


def _atc_flags(flags: dict[str, str]) -> dict[str, str]:
    flags = {name.lstrip("-"): value for name, value in flags.items()}
    if taken := flags.keys() & {"framework", "model", "output", "soc_version", "input_shape"}:
        raise Problem(f"orch sets --{min(taken)} itself", "Remove it. Shapes come from 'inputs'.")
    return flags


def _find_files(flags: dict[str, str], info: ValidationInfo) -> dict[str, str]:
    """atc runs in the cache, so a value that names a file becomes its absolute path."""
    paths = {name: (folder_of(info.context) / os.path.expanduser(value)).absolute() for name, value in flags.items()}
    return flags | {name: str(path) for name, path in paths.items() if os.path.isfile(path)}


AscendSoc = Annotated[str, BeforeValidator(_ascend_soc)]
AtcFlags = Annotated[dict[str, Text], AfterValidator(_atc_flags)]


class Atc(StepOptions):
    shorthand = "target"

    target: AscendSoc | None = Field(None, description="The chip, such as `Ascend310P3`. Default: the device's.")
    flags: Annotated[AtcFlags, AfterValidator(_find_files)] = Field(
        {}, description="More flags for `atc`, such as `{precision_mode: force_fp32}`."
    )

    def for_worker(self) -> dict[str, Any]:
        files = {
            name: Path(value) for name, value in self.flags.items() if os.path.isabs(value) and os.path.isfile(value)
        }
        return {**super().for_worker(), "flags": self.flags | files}


_TOOL = Tool(None, "orchestrator.backends.ascend.workers.atc:convert", (), host_identity)
STEP = Step("atc", "onnx", "om", _TOOL, Atc, "lossy", needs_shapes=True)
