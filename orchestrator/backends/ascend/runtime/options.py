"""The `ascend` runtime's options."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pydantic import Field

from orchestrator.backends.ascend.step import AscendSoc, AtcFlags
from orchestrator.runtimes.base import RuntimeOptions
from orchestrator.spec.fields import Count, ExistingPath, folder_of


class Options(RuntimeOptions):
    device_id: Count = Field(0, description="Which chip to use, counted from 0 in the order that `npu-smi` lists them.")
    acl_config: ExistingPath | None = Field(None, description="A JSON file on the host, for `aclInit`.")
    soc_version: AscendSoc | None = Field(
        None, description="The chip to compile for, such as `Ascend310P3`. Default: the device's."
    )
    atc_flags: AtcFlags = Field({}, description="More flags for `atc`, such as `{precision_mode: force_fp32}`.")

    _folder: Path = Path()

    def model_post_init(self, context: Any, /) -> None:
        self._folder = folder_of(context).absolute()

    @property
    def folder(self) -> Path:
        """Where the paths in `atc_flags` start from, if it turns out that the host compiles."""
        return self._folder
