"""From a playbook's entry to a job that a runtime can take: its runtime, options, model, inputs and files."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator.devices.files import gather
from orchestrator.errors import InputError, suggest
from orchestrator.models.feed import Feed
from orchestrator.models.formats import open_model
from orchestrator.models.model import Model
from orchestrator.models.route import plan_route
from orchestrator.models.steps import STEPS
from orchestrator.runtimes import RUNTIMES
from orchestrator.runtimes.base import Job, Runtime
from orchestrator.spec.document import Map
from orchestrator.spec.playbook import Cell, Playbook
from orchestrator.spec.section import Section


class JobReader:
    """Reads each model and folder once, however many jobs name it."""

    def __init__(self, playbook: Playbook) -> None:
        self._folder = playbook.folder
        self._open_model = cache(open_model)
        self._gather = cache(gather)
        self._runtimes_of: dict[str, set[str]] = {}
        for cell in playbook.cells:
            self._runtimes_of.setdefault(cell.name, set()).add((cell.spec.runtime or "").lower())

    def read(self, cell: Cell) -> tuple[Runtime[Any], Job[Any]]:
        runtime = self._runtime(cell)
        options = self._options(cell, runtime)
        with cell.spec.blame("options"):
            spec = runtime.restate(cell.spec, options)
        cell = replace(cell, spec=spec)
        with spec.blame("files"):
            files = self._gather(tuple(spec.files))
        if not runtime.formats:
            return runtime, Job(cell.name, cell.params, spec, options, files)
        model = self._model(cell, runtime.weights_file(options))
        with spec.blame("prepare" if spec.prepare else "runtime"):
            stages = plan_route(model, spec.prepare, runtime.formats)
        with spec.blame("inputs"):
            fed = Feed(spec.inputs, spec.seed).first(model, stages)
            # The inputs of a model that does not declare them may have to wait for its conversion, or for the device.
            deferred = stages or (runtime.makes_inputs and not spec.inputs)
            inputs = [] if deferred and model.inputs is None else fed.required_inputs()
        return runtime, Job(cell.name, cell.params, spec, options, files, model, inputs)

    def _model(self, cell: Cell, weights: Path | None = None) -> Model:
        with cell.spec.blame("model"):
            if cell.spec.model is None:
                raise InputError(f"job '{cell.name}' has no 'model'", "Give it a 'model', or a 'command'.")
            return self._open_model(cell.spec.model, weights)

    def _runtime(self, cell: Cell) -> Runtime[Any]:
        name = cell.spec.runtime
        if name is None and cell.spec.command is None:
            steps = cell.spec.prepare
            model_format = STEPS[steps[-1].name].gives if steps else self._model(cell).format
            return next((one for one in RUNTIMES.values() if model_format in one.formats), RUNTIMES["onnxruntime"])
        runtime = RUNTIMES.get((name or "command").lower())
        if runtime is None:
            raise InputError(f"{cell.spec.where('runtime')}: unknown runtime '{name}'", suggest(str(name), RUNTIMES))
        if runtime.formats and cell.spec.command is not None and "runtime" not in cell.params:
            problem = f"{runtime.name} would ignore 'command'"
            raise InputError(f"{cell.spec.where('command')}: {problem}", "Remove it, or set 'runtime: command'.")
        return runtime

    def _options(self, cell: Cell, runtime: Runtime[Any]) -> Section:
        """An option that was written for several runtimes goes only to those that have it."""

        def is_for_another(option: str) -> bool:
            names = RUNTIMES if option in cell.shared_options else self._runtimes_of[cell.name] & RUNTIMES.keys()
            return any(option in RUNTIMES[name].options_type.model_fields for name in names)

        own = Map(cell.options.place, cell.options)
        for option in cell.options:
            if not runtime.takes_option(option) and is_for_another(option):
                del own[option]
        options: Section = runtime.options_type.parse(own, self._folder)
        return options
