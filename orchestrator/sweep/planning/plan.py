"""From an inventory and a playbook to a list of tasks. All of it is checked before any device is touched."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from orchestrator.devices.accelerators import find_accelerator
from orchestrator.devices.bundle.files import Tree, merge
from orchestrator.devices.bundle.kits import check_kit
from orchestrator.devices.bundle.secret_env import Secrets
from orchestrator.errors import InputError, collecting, raise_all, suggest
from orchestrator.host.cache import key_of
from orchestrator.models.building.route import plan_route
from orchestrator.models.toolchains.environments import check_names, require_obtainable
from orchestrator.results.types import Identity, identity
from orchestrator.runtimes.base import Job, Runtime
from orchestrator.spec.inventory import Device, Inventory, matches
from orchestrator.spec.playbook import MAX_TASKS, Cell, Playbook
from orchestrator.sweep.planning.evaluation import EvaluationPlanner, PlannedEvaluation
from orchestrator.sweep.planning.fixed_files import FixedFiles, FixedKit, Fixer, PickedFiles
from orchestrator.sweep.planning.jobs import JobReader, check_golden
from orchestrator.sweep.planning.unavailable import missing_accelerator, unavailable


@dataclass(frozen=True)
class Task:
    """One job, with one set of parameters, on one device. Each position gets exactly one result.

    A pool's job has one task for each of the pool's devices, all at the same position.
    """

    position: int
    device: Device
    runtime: Runtime[Any]
    job: Job[Any]
    steps: list[str]
    # A lab PC's task has neither, since its files are copies that the controller checked.
    fixed: Sequence[FixedFiles | FixedKit] = ()  # These are all the files that it was planned with.
    fixed_model: FixedFiles = field(default_factory=FixedFiles)  # These are read again to judge its outputs.
    evaluation: PlannedEvaluation | None = None  # Its data set stays with the controller too.
    against: Task | None = None  # The launches of these two take turns, and one runner stores both results.

    @property
    def pool(self) -> str | None:
        return self.job.spec.pool

    @property
    def identity(self) -> Identity:
        return identity(self.device.name, self.pool, self.job.name, self.job.params)

    @property
    def launches(self) -> int:
        return self.job.spec.launches or (1 if self.job.spec.duration else self.runtime.default_launches)

    def describe(self) -> dict[str, Any]:
        """The fields that the task's result starts with."""
        spec = self.job.spec
        settings: dict[str, Any] = {"launches": self.launches, "timeout": spec.deadline_s}
        if spec.model is not None:
            settings["model"] = str(spec.model)
        if self.runtime.formats:
            inputs = [{"name": one.name, "shape": list(one.shape), "dtype": one.dtype} for one in self.job.inputs]
            length = {"duration": spec.duration} if spec.duration else {"repeats": spec.repeats}
            settings |= {"warmup": spec.warmup, **length, "seed": spec.seed, "inputs": inputs}
            settings["prepare"] = self.steps
        else:
            settings["command"] = spec.command
        # Results are shared more widely than playbooks, so they hold only enough to show that a value has changed.
        env = {**self.device.kit.env, **self.device.spec.env, **spec.env}
        settings["env_hashes"] = {name: key_of(env[name])[:8] for name in env if name not in spec.secret_env}
        settings |= {"cores": spec.cores, "lock_clocks": spec.lock_clocks}
        if self.against:
            settings["against"] = self.against.job.name
        settings["options"] = self.job.options.model_dump(mode="json", exclude_none=True)
        named = {"device": self.device.name, "pool": self.pool, "job": self.job.name, "params": self.job.params}
        return {**named, "runtime": self.runtime.name, "settings": settings}


@dataclass(frozen=True)
class Plan:
    tasks: list[Task]
    inventory: Path | None
    playbook: Path | None
    toolchains: dict[str, Path]
    device_selectors: Sequence[str] = ()
    job_selectors: Sequence[str] = ()
    only: list[Identity] | None = None  # It is set if the plan was narrowed to the jobs that failed in another run.
    rerun_of: str | None = None  # This is the id of that other run.
    resumes: str | None = None  # It finishes the run with this id.
    picked: PickedFiles = field(default_factory=PickedFiles)
    tuning: dict[str, Any] | None = None  # A tuning has no playbook, so this is kept in order to plan it again.

    @property
    def planned(self) -> int:
        return len({task.position for task in self.tasks})

    def narrowed(self, only: list[Identity]) -> Plan:
        wanted = set(only)
        return replace(self, tasks=[task for task in self.tasks if task.identity in wanted], only=only)

    def paired(self) -> Plan:
        """For a plan of two jobs: on each device, the second is launched in turns with the first."""
        pairs = [(old, replace(new, against=old)) for old, new in self.by_device().values()]
        return replace(self, tasks=sorted((task for pair in pairs for task in pair), key=lambda task: task.position))

    def by_device(self) -> dict[str, list[Task]]:
        queues: dict[str, list[Task]] = {}
        for task in self.tasks:
            queues.setdefault(task.device.name, []).append(task)
        return queues


def make_plan(inventory: Inventory, playbook: Playbook, devices: Sequence[str] = (), jobs: Sequence[str] = ()) -> Plan:
    """`devices` and `jobs` are selectors that narrow the plan."""
    chosen = inventory.select(devices)
    try:
        check_names(inventory.toolchains)
    except InputError as error:
        raise error.at(inventory.path or "inventory") from error
    errors: list[InputError] = []
    fixer = Fixer()
    picked = PickedFiles()
    kits: dict[str, Tree] = {}
    secret_names = {name for cell in playbook.cells for name in cell.spec.secret_env}
    fixed_kits: dict[str, FixedFiles] = {}
    for device in chosen:
        device.spec.withhold(secret_names)  # A local device would otherwise give them to every job.
        with collecting(errors):
            kits[device.name] = check_kit(device.kit)
            fixed_kits[device.name] = fixer.tree(kits[device.name])
        with collecting(errors), device.spec.blame("accelerator"):
            if device.spec.accelerator and not missing_accelerator(device):
                find_accelerator(device.spec.accelerator)
    raise_all(errors)

    placed: list[tuple[Cell, list[Device]]] = []
    count = 0  # Counting first refuses a huge plan before any model is read.
    for cell in _select_jobs(playbook, jobs):
        with collecting(errors):
            placed.append((cell, [device for device in _devices_of(cell, inventory) if device.name in kits]))
            count += len(placed[-1][1])
        if count > MAX_TASKS:
            raise InputError(f"the plan has more than {MAX_TASKS:,} jobs", "Narrow it with --device or --job.")

    reader = JobReader(playbook)
    evaluations = EvaluationPlanner()
    tasks = list[Task]()
    for cell, targets in placed:
        with collecting(errors):
            runtime, job = reader.read(cell)
            with cell.spec.blame("check"):
                check_golden(job)
            with cell.spec.blame("evaluate"):
                evaluation = evaluations.plan(job, runtime) if targets else None
            with cell.spec.blame("secret_env"):
                Secrets.read(cell.spec.secret_env if targets else [])
            with cell.spec.blame():
                fixed_model = fixer.model(job)
                fixed = [fixed_model, *fixer.others(job)]
            first = tasks[-1].position + 1 if tasks else 0
            for offset, device in enumerate(targets):
                position = first if cell.spec.pool else first + offset
                if missing := missing_accelerator(device):
                    tasks.append(Task(position, device, *unavailable(cell, missing), []))
                    continue
                with cell.spec.blame():
                    runtime.check(job, device)
                with cell.spec.blame("prepare"):
                    steps = _planned_steps(job, runtime, device, inventory.toolchains)
                with cell.spec.blame("files"):
                    merge(dict(kits[device.name]), job.files)
                all_fixed: list[FixedFiles | FixedKit] = [*fixed, fixed_kits[device.name], FixedKit(picked, device.kit)]
                tasks.append(Task(position, device, runtime, job, steps, all_fixed, fixed_model, evaluation))
    raise_all(errors)
    if not tasks:
        raise InputError("none of the chosen jobs applies to the chosen devices", "Check each job's 'devices'.")
    return Plan(tasks, inventory.path, playbook.path, inventory.toolchains, devices, jobs, picked=picked)


def _devices_of(cell: Cell, inventory: Inventory) -> list[Device]:
    with cell.spec.blame("devices"):
        named = inventory.select(cell.spec.devices)
    with cell.spec.blame("pool"):
        members = {device.name for device in inventory.select([cell.spec.pool] if cell.spec.pool else [])}
    return [device for device in named if device.name in members]


def _select_jobs(playbook: Playbook, selectors: Sequence[str]) -> list[Cell]:
    names = {cell.name for cell in playbook.cells}
    for selector in selectors:
        if not any(matches(name, selector) for name in names):
            raise InputError(f"the playbook has no job '{selector}'", suggest(selector, names))
    return [cell for cell in playbook.cells if not selectors or any(matches(cell.name, one) for one in selectors)]


def _planned_steps(job: Job[Any], runtime: Runtime[Any], device: Device, toolchains: Mapping[str, Path]) -> list[str]:
    """The steps as text. Raises `InputError` for a job that cannot be prepared, whatever the device turns out to be."""
    if not runtime.formats:
        if job.spec.prepare:
            raise InputError(f"the {runtime.name} runtime would ignore 'prepare'", "Use `orch model convert` first.")
        return []
    route = plan_route(job.model, job.spec.prepare, runtime.formats)
    for planned in route:
        require_obtainable(planned.tool.toolchain, toolchains)
        if device.spec.accelerator:
            require_obtainable(find_accelerator(device.spec.accelerator).toolchains.get(planned.name), toolchains)
    return list(map(str, route))
