"""Ascend's `.om` files. What one takes and gives is left to AscendCL, on the device."""

from __future__ import annotations

from orchestrator.models.model import Model
from orchestrator.models.reading.formats import Format, ModelFile, Reader
from orchestrator.models.reading.identify import Content, Kind

OM = Kind("an Ascend model", ".om")


def _identify(content: Content) -> Kind | None:
    return OM if content.head.startswith(b"IMOD") else None


def _read(file: ModelFile) -> Model:
    return Model("om", file.path, {"model.om": file.path})


FORMAT = Format(
    "om",
    runtime="ascend",
    readers=[Reader(OM.description, _read, (".om",), kinds=(OM,), rank=1)],
    identify=_identify,
    file_name="model.om",
)
