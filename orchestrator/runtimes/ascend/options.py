"""The `ascend` runtime's options."""

from __future__ import annotations

from pydantic import Field

from orchestrator.spec.fields import Count, ExistingPath
from orchestrator.spec.section import Section
from orchestrator.spec.steps import AscendSoc, AtcFlags


class Options(Section):
    device_id: Count = Field(0, description="Which chip to use, counted from 0 in the order that `npu-smi` lists them.")
    acl_config: ExistingPath | None = Field(None, description="A JSON file on the host, for `aclInit`.")
    soc_version: AscendSoc | None = Field(
        None, description="The chip to compile for, such as `Ascend310P3`. Default: the device's."
    )
    atc_flags: AtcFlags = Field({}, description="More flags for `atc`, such as `{precision_mode: force_fp32}`.")
