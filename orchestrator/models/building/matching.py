"""Keeping the user's inputs matched to a model while steps rename, reorder and replace its inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from orchestrator.errors import InputError
from orchestrator.models.building.route import PlannedStep
from orchestrator.models.data import tensors
from orchestrator.models.data.inputs import Input, resolve_inputs
from orchestrator.models.model import Model
from orchestrator.spec.playbook import InputSpec


@dataclass(frozen=True)
class ModelWithInputs:
    """A model with its inputs, or with the reason why they are not known. Many steps can do without them."""

    model: Model
    inputs: list[Input] | InputError

    def required_inputs(self) -> list[Input]:
        if isinstance(self.inputs, InputError):
            raise self.inputs
        return self.inputs

    def has_the_ends_of(self, other: ModelWithInputs) -> bool:
        mine, theirs = ([one.name for one in matched.model.outputs or []] for matched in (self, other))
        return mine == theirs and self.inputs == other.inputs


@dataclass(frozen=True)
class InputMatcher:
    specs: Sequence[InputSpec]
    seed: int = 0

    def first(self, model: Model, route: Sequence[PlannedStep]) -> ModelWithInputs:
        """The entries that name the inputs which a later step makes are left for then."""
        later = {name for planned in route for name in planned.options.new_inputs}
        later -= {info.name for info in model.inputs or []}
        matched = self._resolve(model, [spec for spec in self.specs if spec.name not in later])
        # What the user got wrong is never put off, but a framework's model may declare more once it is loaded.
        can_wait = not self.specs if model.inputs is not None else not model.needs_given_shapes
        if route and not can_wait:
            matched.required_inputs()
        return matched

    def carry(
        self, source: ModelWithInputs, built: Model, planned: PlannedStep | None = None, renamed: Mapping[str, str] = {}
    ) -> ModelWithInputs:
        """The source's inputs under the names, and in the order, that the built model has."""
        names = [info.name for info in built.inputs or []]
        if source.model.inputs is None:
            return self._resolve(built, self.specs)
        if planned and planned.step.effect == "free":
            old_names = [info.name for info in source.model.inputs]
            named = [
                spec.model_copy(update={"name": spec.name or old})
                for spec, old in zip(self.specs, [*old_names, *[None] * len(self.specs)], strict=False)
            ]
            return self._resolve(built, [spec for spec in named if spec.name in names])
        if isinstance(source.inputs, InputError) or built.inputs is None:
            return ModelWithInputs(built, source.inputs)
        by_name = {renamed.get(str(one.name), one.name): one for one in source.inputs}
        if by_name.keys() >= set(names):
            return ModelWithInputs(built, [replace(by_name[name], name=name) for name in names])
        return ModelWithInputs(built, [replace(one, name=name) for one, name in zip(source.inputs, names, strict=True)])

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

    def _resolve(self, model: Model, specs: Sequence[InputSpec]) -> ModelWithInputs:
        try:
            return ModelWithInputs(model, resolve_inputs(specs, model.inputs, self.seed))
        except InputError as error:
            return ModelWithInputs(model, error)
