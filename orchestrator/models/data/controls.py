"""Inputs whose values decide how much work a model does, so that random ones time something that nobody runs."""

from __future__ import annotations

import math
import shlex
from collections.abc import Sequence

from orchestrator.models.data.inputs import Input
from orchestrator.models.model import Model

_SETTING_TYPES = ("int32", "int64", "bool")
_MOST_IN_A_SETTING = 4


def control_warnings(models: Sequence[Model], inputs: Sequence[Input]) -> list[str]:
    """`models` are forms of one model. If the graph of none can be followed, a few whole numbers are suspect."""
    made_up = {one.name or str(position): one for position, one in enumerate(inputs) if not (one.data or one.range)}
    known = next((model.controls for model in models if model.controls is not None), None)
    if known is not None:
        return [_warning(name, "decides") for name in made_up if name in known]
    return [_warning(name, "may decide") for name, one in made_up.items() if len(inputs) > 1 and _is_a_setting(one)]


def _is_a_setting(one: Input) -> bool:
    return one.dtype in _SETTING_TYPES and math.prod(one.shape) <= _MOST_IN_A_SETTING


def _warning(name: str, decides: str) -> str:
    return (
        f"input '{name}' {decides} shapes or branches, and its value was made up, so the time may be of other work; "
        f"set its 'value', or --data {shlex.quote(f'{name}=VALUE')}"
    )
