"""Keeping the user's inputs matched to a model while steps rename, reorder and replace its inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from orchestrator.errors import InputError
from orchestrator.models import tensors
from orchestrator.models.inputs import Input, resolve_inputs
from orchestrator.models.model import Model
from orchestrator.models.route import Stage
from orchestrator.spec.playbook import InputSpec
from orchestrator.spec.steps import Cut

_SHAPELESS = ("TorchScript", "pickle")


@dataclass(frozen=True)
class Fed:
    """A model with its inputs, or with the reason why they are not known. Many steps can do without them."""

    model: Model
    inputs: list[Input] | InputError

    def required_inputs(self) -> list[Input]:
        if isinstance(self.inputs, InputError):
            raise self.inputs
        return self.inputs

    def has_the_ends_of(self, other: Fed) -> bool:
        mine, theirs = ([one.name for one in fed.model.outputs or []] for fed in (self, other))
        return mine == theirs and self.inputs == other.inputs


@dataclass(frozen=True)
class Feed:
    specs: Sequence[InputSpec]
    seed: int = 0

    def first(self, model: Model, stages: Sequence[Stage]) -> Fed:
        """The entries that name the inputs which a later cut makes are left for then."""
        later = {name for stage in stages if isinstance(stage.options, Cut) for name in stage.options.inputs}
        later -= {info.name for info in model.inputs or []}
        fed = self._resolve(model, [spec for spec in self.specs if spec.name not in later])
        # What the user got wrong is never put off, but a framework's model may declare more once it is loaded.
        can_wait = not self.specs if model.inputs is not None else model.details.get("kind") not in _SHAPELESS
        if stages and not can_wait:
            fed.required_inputs()
        return fed

    def carry(self, source: Fed, built: Model, stage: Stage | None = None, renamed: Mapping[str, str] = {}) -> Fed:
        """The source's inputs under the names, and in the order, that the built model has."""
        names = [info.name for info in built.inputs or []]
        if source.model.inputs is None:
            return self._resolve(built, self.specs)
        if stage and stage.step.effect == "free":
            old_names = [info.name for info in source.model.inputs]
            named = [
                spec.model_copy(update={"name": spec.name or old})
                for spec, old in zip(self.specs, [*old_names, *[None] * len(self.specs)], strict=False)
            ]
            return self._resolve(built, [spec for spec in named if spec.name in names])
        if isinstance(source.inputs, InputError) or built.inputs is None:
            return Fed(built, source.inputs)
        by_name = {renamed.get(str(one.name), one.name): one for one in source.inputs}
        if by_name.keys() >= set(names):
            return Fed(built, [replace(by_name[name], name=name) for name in names])
        return Fed(built, [replace(one, name=name) for one, name in zip(source.inputs, names, strict=True)])

    def hints(self) -> list[dict[str, Any]]:
        """What the user said of each input, for the exporter of a model that does not declare them."""
        hints = []
        for spec in self.specs:
            hint: dict[str, Any] = {"name": spec.name, "dtype": spec.dtype, "shape": spec.shape}
            if spec.data and spec.data.is_file() and tensors.is_npy(spec.data):
                stored = tensors.read_npy(spec.data)
                # numpy's default is float64, which a model that says nothing is very unlikely to want.
                hint["dtype"] = spec.dtype or tensors.dtype_name(stored).replace("float64", "float32")
                hint["shape"] = stored.shape if spec.shape is None else spec.shape
            hints.append(hint)
        return hints

    def _resolve(self, model: Model, specs: Sequence[InputSpec]) -> Fed:
        try:
            return Fed(model, resolve_inputs(specs, model.inputs, self.seed))
        except InputError as error:
            return Fed(model, error)
