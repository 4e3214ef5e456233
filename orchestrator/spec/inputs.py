"""What a playbook says of a model's inputs."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from orchestrator.spec.fields import Count, Dtype, ExistingPath, Problem, Shape, Text
from orchestrator.spec.section import Section
from orchestrator.spec.steps import ImageOptions

Dims = dict[Text, Annotated[Count, Field(lt=2**63)]]


def _value(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_value, value))
    if not isinstance(value, bool | int | float | str):
        raise Problem("must be a number, true or false, text, or a list of them", "Write it as `value: 0`.")
    return value


class _Tensor(Section):
    name: Text | None = Field(
        None, description="Which input this is, or a glob for several. Default: the one at the same position."
    )
    shape: Shape | None = Field(None, description="Default: the data's, else the model's with `dims` and a batch of 1.")
    dtype: Dtype | None = Field(None, description="Default: the model's, else the data file's, else `float32`.")
    data: ExistingPath | None = Field(
        None, description="A `.npy`, `.npz` or `.pb` file, an image, text, or a `test_data_set_N` folder."
    )
    value: Annotated[Any, AfterValidator(_value)] = Field(
        None, description="One value to fill the input with, or a list of all its values."
    )
    range: tuple[float, float] | None = Field(
        None, description="Bounds of random data. Default: 0 to 1, or the whole range of an integer of 8 bits or fewer."
    )


class InputSpec(ImageOptions, _Tensor):
    @property
    def is_glob(self) -> bool:
        return bool(re.search(r"[*?]", self.name or ""))

    def selects(self, name: str) -> bool:
        """Only `*` and `?` are wildcards, because the names of inputs often hold brackets."""
        return self.name is not None and fnmatchcase(name, self.name.replace("[", "[[]"))
