"""A device that has been reached: its link, its lease, and what has been learnt about it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from orchestrator.devices.facts import read_device
from orchestrator.devices.preflight import Preflight
from orchestrator.devices.provision.clients import OnStep
from orchestrator.devices.provision.fitness import Fitness
from orchestrator.devices.remote.commands import Commands
from orchestrator.devices.remote.compression import Compression
from orchestrator.devices.remote.headway import Mend
from orchestrator.devices.remote.lease import Holder, Lease
from orchestrator.devices.remote.sync import SyncPolicy
from orchestrator.devices.remote.workspace import Workspace
from orchestrator.devices.remote.zones import Zones
from orchestrator.errors import DeviceError
from orchestrator.spec.inventory import Device
from orchestrator.sweep import journal
from orchestrator.sweep.context import Context
from orchestrator.sweep.device.cooling import Cooling
from orchestrator.sweep.device.lease_keeper import LeaseKeeper
from orchestrator.sweep.device.questions import Questions
from orchestrator.sweep.device.upkeep import Upkeep


class Session:
    def __init__(self, device: Device, context: Context, mend: Mend | None = None) -> None:
        """`mend` gets the link and the lease back when a transfer is cut."""
        self._context = context
        self._spec = device.spec
        self._knows_its_python = False
        self._notify = partial(context.observer.notice, device.name)
        self.link = context.link(device, self._notify)
        try:
            self.facts, self.tools = read_device(self.link, device.spec)
        except DeviceError:
            self.link.close()
            raise
        if self.tools.head_counts_bytes:
            self.link.share_shell()
        self._lease = Lease(self.link, self.facts, context.run_id, device.name, awake=True)
        commands = Commands(self.link, device.spec, is_root=self.facts.root)
        self._lease_keeper = LeaseKeeper(self._lease, device.spec, commands, self.facts.workdir, self._notify)
        self._upkeep = Upkeep(device.spec, commands, self._lease, context, self._notify)
        self.clocks = self._lease_keeper.clocks
        spec = device.spec
        policy = SyncPolicy(
            context.settings.verify,
            True,
            spec.cache_limit,
            spec.stall,
            spec.push_slot,
            mend or self._mend,
            Compression(allowed=spec.url.scheme != "local"),
        )
        self.workspace = Workspace(self.link, self.facts, self.tools, self._lease, policy, context.secrets)
        self.preflight = Preflight(self.link, self.facts, self.tools)
        self.fitness = Fitness(self.link, self.facts, self.tools)
        self.cooling = Cooling(self.workspace.state, Zones(device.spec.ignore_zones))
        self.questions = Questions()
        self._lease_keeper.start_renewing(self._renew)

    def try_lease(self) -> Holder | None:
        """Whoever is in the way."""
        if self._lease_keeper.is_held:
            return None
        adoptable = journal.jobs_at_work(self._context.store.run_folder(self._context.run_id))
        return self._lease_keeper.try_take(keep=[*self.workspace.job_names, *adoptable])

    def take_lease(self, wanted: Callable[[], object] = lambda: True) -> None:
        """Waits for it, but only as long as it is `wanted`. Then it sets the device up."""
        if self._lease_keeper.wait_for(self.try_lease, self._context.settings.wait, self._context.pause, wanted):
            self._upkeep.set_up()
            if self._spec.setup and not self._knows_its_python:  # Those lines may have installed a runtime.
                facts, self.tools = read_device(self.link, self._spec)
                self.facts.python = facts.python
                self._knows_its_python = True

    def environment(self, runtime: str, on_step: OnStep) -> Path:
        """The runtime's environment for this device, on the host. Raises `CannotProvision`."""
        return self._context.environment(runtime, self.fitness.platform_for(runtime).name, self._notify, on_step)

    def reconnect(self) -> None:
        """The workspace lives on, since it knows what the broken link left running."""
        self.link.reconnect()
        self._lease_keeper.is_held = False  # A long outage or a reboot ends a lease.

    def stop(self) -> None:
        """Called from another thread after an interrupt. The device's own may be deep in a build, and never close."""
        self.workspace.stop()
        self._upkeep.tear_down(self._regain)
        self._lease.let_sleep()

    def close(self, *, tidy: bool) -> None:
        if tidy:
            with suppress(DeviceError):
                self._tear_down()
                self.workspace.close()
        if self._upkeep.owes_teardown:
            self._notify("its teardown did not finish: the device cannot be reached")
        self._lease_keeper.close()
        self.link.close()

    def _mend(self, fault: DeviceError) -> None:
        self._notify(f"{fault.message}; connecting again")
        self._context.pause(1)
        self.reconnect()
        self.take_lease()

    def _tear_down(self) -> None:
        try:
            self._upkeep.tear_down(self._regain)
        except DeviceError:  # The link may have dropped while nothing was using it.
            self.reconnect()
            self._upkeep.tear_down(self._regain)
        if self.clocks.are_held and not self._regain():
            self.clocks.restore()

    def _regain(self) -> Holder | None:
        """Makes sure that the device is still this run's, and that no job runs on it."""
        self._lease_keeper.is_held = False
        if not (holder := self.try_lease()):
            self.workspace.state.stop_unattended()
        return holder

    def _renew(self) -> None:
        """Through builds, pushes and waits. During a launch the supervisor does it, so nothing disturbs the timing."""
        if not self.workspace.state.timing:
            self._lease_keeper.renew()
