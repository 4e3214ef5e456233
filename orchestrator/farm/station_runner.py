"""On a lab PC: one device's `DeviceRunner`, whose queue, observer and model builds are on the controller."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

from orchestrator.devices.accelerators import Accelerator
from orchestrator.devices.bundle.secret_env import Secrets
from orchestrator.errors import JobError
from orchestrator.farm.outbox import Outbox
from orchestrator.farm.relay import Relay
from orchestrator.farm.transfer import OfferedFiles, Packed, send_back, unpack
from orchestrator.models.toolchains.environments import Toolchains
from orchestrator.results.types import Facts
from orchestrator.spec.inventory import Device
from orchestrator.sweep.context import Context
from orchestrator.sweep.observer import Observer
from orchestrator.sweep.planning.plan import Task
from orchestrator.sweep.scheduling.device_runner import DeviceRunner
from orchestrator.sweep.scheduling.queue import NextTask
from orchestrator.sweep.settings import Settings


class StationRunner(Observer):
    """Each call to the controller reaches the method of the same name in this device's `RemoteRunner`."""

    def __init__(
        self,
        device: Device,
        run_id: str,
        settings: Settings,
        secrets: Secrets,
        toolchains: Toolchains,
        relay: Relay,
        offered: OfferedFiles,
    ) -> None:
        self._device = device
        self._offered = offered
        self._outbox = Outbox(run_id, device.name)
        self._tell, self._ask = partial(relay.tell, device.name), partial(relay.ask, device.name)
        self._read = partial(relay.ask, None, "read")
        self._context = Context(run_id, self._outbox, self, toolchains, settings, secrets)
        self._context = replace(
            self._context,
            pick_kit=self._pick_kit,
            prepare=self._prepare,
            environment=self._environment,
            stored_bundle=self._stored_bundle,
            samples=self._samples,
        )
        self._runner = DeviceRunner(device, self, self._context)
        self._percent_pushed = -1

    def run(self) -> None:
        try:
            self._runner.run()
        except Exception as error:  # noqa: BLE001 (this PC's trouble, such as a full disk, must not stop the others)
            self._tell("ended", str(error) or repr(error))
        else:
            self._tell("ended", None)

    def stop(self) -> None:
        self._context.cancelled.set()
        self._runner.stop_job()

    # As the runner's queue.

    def peek(self, device: str) -> NextTask:
        """Asked before each task, so it first delivers the last one, or one that a killed controller never heard of."""
        for done in self._outbox.drain(partial(self._ask, "refusal_of")):
            archive, *ran_with = map(self._offered.offer, [done.archive, *done.ran_with])
            self._ask("record", done.position, done.result, archive, ran_with)
        peek: NextTask = self._ask("peek")
        return peek

    def take(self, device: str) -> Task | None:
        while offer := self._ask("take"):
            try:
                position, runtime, job, steps, python = self._unpack(offer)
            except JobError as error:
                self._ask("refuse", error.code, error.message, error.fix)
                continue
            spec = self._device.spec.model_copy(update={"portable_python": python})
            return Task(position, replace(self._device, spec=spec), runtime, job, steps)
        self._outbox.remove()
        return None

    def finish(self, task: Task) -> None:
        """A task is finished only once the controller has recorded it."""

    def hand_over(self, task: Task) -> bool:
        return bool(self._ask("hand_over"))

    # As its observer.

    def notice(self, device: str, text: str) -> None:
        self._tell("notice", text)

    def step(self, task: Task, text: str) -> None:
        self._percent_pushed = -1
        self._tell("step", text)

    def transfer(self, task: Task, sent: int, total: int) -> None:
        if (percent := 100 * sent // max(total, 1)) != self._percent_pushed:
            self._percent_pushed = percent
            self._tell("transfer", sent, total)

    # These run on the controller, so that a kit's whole tree and a model's calibration data can stay there, and a lab
    # PC needs no way to the package registries.

    def _environment(self, runtime: str, platform: str, *_: object) -> Any:
        return self._unpack(self._ask("environment", runtime, platform))

    def _pick_kit(self, _kit: object, facts: Facts, accelerator: Accelerator | None) -> Any:
        return self._unpack(self._ask("pick_kit", facts, accelerator and accelerator.name))

    def _prepare(self, task: Task, job: object, target: str | None, *_: object) -> Any:
        return self._unpack(self._ask("prepare", None if job is task.job else send_back(job), target))

    def _samples(self, _task: Task, origin: object, *_: object) -> Any:
        return self._unpack(self._ask("samples", send_back(origin)))

    def _stored_bundle(self, *_: object) -> Any:
        return self._unpack(self._ask("stored_bundle"))

    def _unpack(self, packed: Packed) -> Any:
        return unpack(packed, self._read)
