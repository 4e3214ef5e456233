"""Keeping the user's inputs matched to a model while steps rename, reorder and replace its inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from orchestrator.errors import InputError
from orchestrator.models.building.route import PlannedStep
from orchestrator.models.data import tensors
from orchestrator.models.data.dimensions import require_known
from orchestrator.models.data.entries import spelled_out
from orchestrator.models.data.inputs import Input, own_array, resolve_inputs
from orchestrator.models.model import Model
from orchestrator.spec.inputs import InputSpec
from orchestrator.spec.playbook import JobSpec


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
    dims: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: JobSpec) -> InputMatcher:
        return cls(spec.inputs, spec.seed, spec.dims)

    def first(self, model: Model, route: Sequence[PlannedStep]) -> ModelWithInputs:
        """The entries that name the inputs which a later step makes are left for then."""
        if model.inputs is not None or not route:
            require_known(self.dims, model.inputs or [])
        later = [name for planned in route for name in planned.options.new_inputs]
        names = [info.name for info in model.inputs or []]
        specs = [spec for spec in self.specs if any(map(spec.selects, names)) or not any(map(spec.selects, later))]
        matched = self._resolve(model, specs)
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
            require_known(self.dims, built.inputs or [])
            return self._resolve(built, self.specs)
        if planned and planned.step.effect == "free":
            named = spelled_out(self.specs, [info.name for info in source.model.inputs])
            return self._resolve(built, [spec for spec in named if any(map(spec.selects, names))])
        if isinstance(source.inputs, InputError) or built.inputs is None:
            return ModelWithInputs(built, source.inputs)
        by_name = {renamed.get(str(one.name), one.name): one for one in source.inputs}
        if by_name.keys() >= set(names):
            return ModelWithInputs(built, [replace(by_name[name], name=name) for name in names])
        return ModelWithInputs(built, [replace(one, name=name) for one, name in zip(source.inputs, names, strict=True)])

    def hints(self) -> list[dict[str, Any]]:
        """What the user said of each input, for the exporter of a model that does not declare them."""
        hints = []
        for spec in spelled_out([spec for spec in self.specs if not spec.is_glob], None):
            hint: dict[str, Any] = {"name": spec.name, "dtype": spec.dtype, "shape": spec.shape}
            if (stored := own_array(spec, spec.name)) is not None:
                # numpy's default is float64, which a model that says nothing is very unlikely to want.
                hint["dtype"] = spec.dtype or tensors.dtype_name(stored).replace("float64", "float32")
                hint["shape"] = stored.shape if spec.shape is None else spec.shape
            hints.append(hint)
        return hints

    def _resolve(self, model: Model, specs: Sequence[InputSpec]) -> ModelWithInputs:
        try:
            return ModelWithInputs(model, resolve_inputs(specs, model.inputs, self.seed, self.dims))
        except InputError as error:
            return ModelWithInputs(model, error)
