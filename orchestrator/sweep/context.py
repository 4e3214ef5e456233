"""What all the runners of one run share."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from orchestrator.devices.bundle import kits
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import Tree
from orchestrator.devices.bundle.recipe import load_recipe
from orchestrator.devices.bundle.secret_env import NO_SECRETS, Secrets
from orchestrator.devices.provision.clients import OnStep
from orchestrator.devices.provision.environments import Environments
from orchestrator.devices.remote.link import Link
from orchestrator.models.building.matching import ModelWithInputs
from orchestrator.models.evaluating.samples import Samples
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.results.types import Result
from orchestrator.runtimes.base import Job
from orchestrator.spec.inventory import Device
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning import preparation
from orchestrator.sweep.planning.fixed_files import unchanged
from orchestrator.sweep.planning.plan import Task
from orchestrator.sweep.settings import Settings


class Cancelled(Exception):
    """The run was interrupted. The task gets no result."""


class ResultSink(Protocol):
    """What a runner needs of the store, which may be on another machine."""

    @property
    def kept_files(self) -> Path: ...

    def run_folder(self, run_id: str) -> Path: ...

    def artifact_folder(self, run_id: str, position: int, device: str, job: str) -> Path: ...

    def add(self, run_id: str, position: int, result: Result) -> None: ...


def _stored_bundle(task: Task, context: Context) -> Bundle:
    """The files that the task ran with in the baseline. Raises `InputError` if the store no longer has them."""
    earlier = context.settings.baseline_results[task.identity]
    return load_recipe(Path(earlier.artifacts), context.store.kept_files).bundle


def _samples(task: Task, origin: ModelWithInputs, context: Context) -> Samples:
    assert task.evaluation is not None
    with unchanged(task.fixed_model):
        return task.evaluation.samples(origin, task.job.reference, context.toolchains, partial(context.step, task))


@dataclass(frozen=True)
class Context:
    run_id: str
    store: ResultSink
    observer: Observer
    toolchains: Toolchains
    settings: Settings
    secrets: Secrets = NO_SECRETS
    cancelled: threading.Event = field(default_factory=threading.Event)
    found_kept: set[str] = field(default_factory=set)  # The store is known to keep the files with these hashes.
    link: Callable[[Device, Callable[[str], None]], Link] = lambda device, notify: Link(device.spec, notify)
    # A lab PC leaves these five to its controller.
    stored_bundle: Callable[[Task, Context], Bundle] = _stored_bundle
    samples: Callable[[Task, ModelWithInputs, Context], Samples] = _samples
    environment: Callable[[str, str, Callable[[str], None], OnStep], Path] = field(
        default_factory=lambda: Environments().archive
    )
    pick_kit: Callable[..., Tree] = kits.pick_kit
    prepare: Callable[..., Job[Any]] = preparation.prepare

    def step(self, task: Task, text: str) -> None:
        self.stop_if_cancelled()
        self.observer.step(task, text)

    def pause(self, seconds: float) -> None:
        self.cancelled.wait(seconds)
        self.stop_if_cancelled()

    def stop_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled
