"""From what a user asks of `orch tune` to a plan with a task for each variant on each device."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from orchestrator import registry
from orchestrator.devices.accelerators import find_accelerator
from orchestrator.devices.bundle.kits import check_kit
from orchestrator.errors import InputError, JobError, suggest
from orchestrator.models.model import Model
from orchestrator.models.reading.opening import open_model
from orchestrator.results.types import Facts
from orchestrator.runtimes.candidates import ModelOnDevice
from orchestrator.spec.document import from_mapping
from orchestrator.spec.inventory import Device, Inventory
from orchestrator.spec.playbook import Cell, Playbook, make_playbook
from orchestrator.sweep.planning.lookup import ARGUMENTS
from orchestrator.sweep.planning.plan import Plan, Task, make_plan
from orchestrator.sweep.planning.planners import job_name
from orchestrator.sweep.planning.unavailable import missing_accelerator, unavailable
from orchestrator.sweep.tuning.data import PartedData, part_data
from orchestrator.sweep.tuning.variants import Variant, as_given, variants_for

_TUNED_KEYS = ("runtime", "prepare", "options", "cores", "matrix", "command", "devices", "pool")
_TIMING_KEYS = ("warmup", "repeats", "launches", "duration", "stability")


class Request(BaseModel):
    """It is stored with the run, so that a resumed one has the same variants."""

    job: dict[str, Any]  # These job keys are common to all variants.
    folder: Path  # Their paths start from here.
    runtimes: list[str]
    max_drop: float
    budget_s: float
    output: Path | None
    urls: list[str] = []  # These are the devices, if they are in no inventory.
    variants: dict[str, list[Variant]] = {}  # They are by device, and are filled in once the devices have been asked.

    @property
    def max_drop_text(self) -> str:
        return f"{100 * self.max_drop:.10f}".rstrip("0").rstrip(".") + "%"


@dataclass(frozen=True)
class TuningPlan:
    request: Request
    plan: Plan
    data: PartedData | None
    refused: Mapping[int, JobError]  # The tasks at these positions could not be planned.


class Planner:
    """All that is wrong with the model or the data shows when this is made, before any device is touched."""

    def __init__(self, request: Request, lab: Inventory, selectors: Sequence[str]) -> None:
        _check(request)
        self._request = request
        self._lab = lab
        self._selectors = selectors
        self._job = dict(request.job)
        self.devices = lab.select(selectors)
        if far := next((device for device in self.devices if device.spec.worker), None):
            problem = f"'{far.name}' is attached to the worker '{far.spec.worker}', and a tuning uses no scheduler"
            raise InputError(problem, "Tune on that PC, or choose other devices with --device.")
        spec = self._cell({}).spec
        assert spec.model is not None
        self._model: Model = open_model(spec.model)
        if request.output:
            reference = spec.check.reference if spec.check else None
            _check_output(request.output, [spec.model, reference, spec.evaluate and spec.evaluate.data, lab.path])
        self.data = part_data(request.job["evaluate"], spec, self._model) if spec.evaluate else None
        self._job.pop("evaluate", None)
        if self.data and self.data.evaluate:
            self._job["evaluate"] = {**self.data.evaluate, "max_drop": request.max_drop_text}
        if self.data and self.data.sample:
            self._job["inputs"] = [*self._job.get("inputs", []), {"data": str(self.data.sample)}]
        self._plan_of([self._cell(as_given(self._model, ()).job_keys)])

    def variants_on(self, device: Device, facts: Facts | None, notify: Callable[[str, str], None]) -> list[Variant]:
        """A device that did not answer gets only the model as given, whose result will say why."""
        runtimes = self._request.runtimes
        if facts is None or missing_accelerator(device):
            return [as_given(self._model, runtimes)]
        named = [find_accelerator(device.spec.accelerator).name] if device.spec.accelerator else []
        calibration = str(self.data.calibration) if self.data and self.data.calibration else None
        case = ModelOnDevice(
            self._model, device, facts, named or facts.accelerators, check_kit(device.kit), calibration
        )
        variants = variants_for(case, runtimes, partial(notify, device.name))
        for idle in sorted({*runtimes} - {one.runtime for one in variants}):
            notify(device.name, f"{idle} has no candidate for a model in {self._model.format} format on this device")
        return variants

    def plan(self, variants: dict[str, list[Variant]]) -> TuningPlan:
        if missing := [name for name in variants if name not in {device.name for device in self.devices}]:
            raise InputError(f"the inventory no longer has the device '{missing[0]}'", "Put it back, or tune again.")
        devices = {device.name: device for device in self.devices}
        entries = [(devices[name], one) for name, each in variants.items() for one in each]
        cells: dict[int, Cell] = {}
        refused: dict[int, JobError] = {}
        for position, (device, variant) in enumerate(entries):
            try:
                cells[position] = replace(
                    self._cell({**variant.job_keys, "devices": device.name}), params=variant.params
                )
            except InputError as error:
                refused[position] = _refusal(error)
        plan = self._plan_those_that_can(cells, refused)
        planned = {task.identity: task for task in plan.tasks}
        tasks = []
        for position, (device, variant) in enumerate(entries):
            # A refused variant needs a task too, for its result. It is never staged, so it has no real runtime.
            cell = replace(self._cell({"runtime": variant.runtime}), params=variant.params)
            empty = Task(position, device, *unavailable(cell, registry.MissingPlugin("", "")), [])
            tasks.append(empty if position in refused else replace(planned[empty.identity], position=position))
        request = self._request.model_copy(update={"variants": variants})
        plan = replace(plan, tasks=tasks, tuning=request.model_dump(mode="json"))
        return TuningPlan(request, plan, self.data, refused)

    def _plan_those_that_can(self, cells: dict[int, Cell], refused: dict[int, JobError]) -> Plan:
        """One plan reads the model and the data once, so each variant is tried alone only if that fails."""
        try:
            return self._plan_of([*cells.values()])
        except InputError:
            for position, cell in cells.items():
                try:
                    self._plan_of([cell])
                except InputError as error:
                    refused[position] = _refusal(error)
        return self._plan_of([cell for position, cell in cells.items() if position not in refused])

    def _plan_of(self, cells: list[Cell]) -> Plan:
        return make_plan(self._lab, Playbook(cells, self._request.folder), self._selectors)

    def _cell(self, keys: Mapping[str, Any]) -> Cell:
        document = {"jobs": {job_name(self._job): {**self._job, **keys}}}
        return make_playbook(from_mapping(document, ARGUMENTS.source), self._request.folder).cells[0]


def _check(request: Request) -> None:
    if key := next((key for key in request.job if key in (*_TUNED_KEYS, *_TIMING_KEYS)), None):
        raise InputError(
            f"a tuning chooses '{key}' itself", "Leave it out, or sweep your own variants with `orch run`."
        )
    known = [runtime.name for runtime in registry.working_runtimes() if runtime.formats]
    for name in request.runtimes:
        if name not in known:
            raise InputError(f"no runtime of models is called '{name}'", suggest(name, known))


def _check_output(path: Path, inputs: Sequence[object]) -> None:
    """A whole tuning must not end in a file that cannot be written, nor overwrite what it was made from."""
    try:
        tempfile.TemporaryFile(dir=path.parent).close()  # Samples are copied beside it.
        if not path.exists():
            return
        path.open("a").close()
    except OSError as error:
        fix = "Give --output a file in a folder that exists, and that you can write to."
        raise InputError(f"cannot write the playbook {path}: {error.strerror}", fix) from error
    if any(isinstance(one, Path) and one.exists() and path.samefile(one) for one in inputs):
        raise InputError(f"the playbook would overwrite {path}, which the tuning reads", "Give --output another name.")


def _refusal(error: InputError) -> JobError:
    return JobError("bad-input", error.message.removeprefix(f"{ARGUMENTS}: "), error.fix)
