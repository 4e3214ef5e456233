"""Going down the chain from the link to the NPU, and saying how to mend each part that is broken."""

from __future__ import annotations

import re
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from orchestrator import registry
from orchestrator.devices.accelerators import Accelerator, equip, find_accelerator
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import File, gather, is_library
from orchestrator.devices.bundle.kits import kit_layouts, pick_kit
from orchestrator.devices.facts import python_of, read_device, runs_the_agent
from orchestrator.devices.preflight import Preflight
from orchestrator.devices.provision.choice import Chooser, Wanted
from orchestrator.devices.provision.environments import availability
from orchestrator.devices.provision.fitness import Fitness
from orchestrator.devices.provision.packages import CannotProvision
from orchestrator.devices.remote.cache import free_bytes
from orchestrator.devices.remote.commands import Commands, sudo_password
from orchestrator.devices.remote.lease import Lease, current_holder
from orchestrator.devices.remote.link import Link
from orchestrator.devices.remote.sensors import heat_signs
from orchestrator.devices.remote.sync import SyncPolicy
from orchestrator.devices.remote.workspace import Workspace
from orchestrator.devices.remote.zones import Zones, heat_doubts, settled_reading
from orchestrator.devices.shell import quote_path, script
from orchestrator.devices.tools import INSTALL_IT, Tools
from orchestrator.errors import DeviceError, InputError, JobError
from orchestrator.results.types import Check, Facts
from orchestrator.runtimes.failures import last_line
from orchestrator.spec.inventory import Device
from orchestrator.spec.limits import ThermalSpec
from orchestrator.sweep.planning.unavailable import missing_accelerator

LITTLE_SPACE = 200_000_000
_OTHER_WORKDIR = "Set the device's 'workdir' to a folder on its own storage, not /sdcard or FAT."


def examine(device: Device, notify: Callable[[str], None]) -> list[Check]:
    checks = [_warning("plug-in", error.message, error.fix) for error in registry.all_failures().values()]
    spec = device.spec
    scheme = device.spec.url.scheme
    try:
        spec.require_within_reach()
        with closing(Link(spec, notify)) as link:
            facts, tools = read_device(link, spec)
            checks += [_ok(scheme, f"{spec.url} answers"), _ok("authorization", "granted")]
            checks += _Examination(device, link, facts, tools).checks()
    except DeviceError as error:
        refused = error.code in ("unauthorized", "host-key-changed")
        checks += [_ok(scheme, f"{spec.url} answers")] if refused else []
        checks.append(_failed("authorization" if refused else scheme, error.message, error.fix))
    return checks


class _Examination:
    def __init__(self, device: Device, link: Link, facts: Facts, tools: Tools) -> None:
        self.device = device
        self.link = link
        self.facts = facts
        self.tools = tools
        self.preflight = Preflight(link, facts, tools)
        self.is_provisioned = False
        text = (
            f"workdir={quote_path(facts.workdir)}\n".encode()
            + script("doctor.sh")
            + b"set -- full\n"
            + script("sensors.sh")
        )
        self.said = link.run("sh -s doctor", stdin=[text], timeout=60).stdout.decode(errors="replace")

    def checks(self) -> Iterator[Check]:
        named = self.device.spec.accelerator or next(iter(self.facts.accelerators), None)
        accelerator = find_accelerator(named) if named and not missing_accelerator(self.device) else None
        basics = [self._tools(), *self._workdir()]
        yield from basics
        holder = current_holder(self.link, self.facts)
        if holder:
            yield _warning("trial job", "not tried, since a run holds the device", "Try again when that has ended.")
        elif all(check.status != "failed" for check in basics):
            yield self._trial_job()
        yield from self._upkeep()
        provision = [] if any(check.status == "failed" for check in basics) else list(self._provision())
        self.is_provisioned = any(check.status == "ok" for check in provision)
        yield from self._python()
        yield from provision
        yield from self._kit(accelerator if self.device.spec.accelerator else None)
        yield from self._driver(accelerator)
        if accelerator and accelerator.needs_root and not self.facts.root:
            yield _failed("root", f"{accelerator.name} needs it", "Run `adb root`, or log in as root.")
        else:
            yield _ok("root", "yes" if self.facts.root else "no, which is fine unless a job locks clocks")
        yield from self._sensors()
        if holder:
            yield _warning("lease", f"held by {holder}", "A run will wait for it.")

    def _values(self, key: str) -> list[str]:
        return re.findall(f"^{key}=(.*)$", self.said, re.MULTILINE)

    def _tools(self) -> Check:
        try:
            self.tools.require_essentials()
        except JobError as error:
            return _failed("shell tools", error.message, error.fix)
        lacking = ["taskset, so no job can set 'cores'"] if "taskset" in self.tools.missing else []
        lacking += [] if self.tools.hasher else ["sha256sum or md5sum, so --verify sends every file again"]
        return (
            _warning("shell tools", f"it has no {'; and no '.join(lacking)}", INSTALL_IT)
            if lacking
            else _ok("shell tools", "all there")
        )

    def _trial_job(self) -> Check:
        """A workdir of its own keeps it from the device's cache and from the record of clocks that were left locked."""
        name = f"doctor-{secrets.token_hex(3)}"
        scratch = self.facts.model_copy(update={"workdir": f"{self.facts.workdir}/{name}"})
        try:
            return self._push_and_launch(scratch, name)
        finally:
            self.link.run(f"rm -rf {quote_path(scratch.workdir)}", timeout=self.device.spec.stall)

    def _push_and_launch(self, facts: Facts, run_id: str) -> Check:
        """It takes no lease, since that would end the jobs of a run that may yet be resumed."""
        spec = self.device.spec
        lease = Lease(self.link, facts, run_id, self.device.name)
        policy = SyncPolicy(False, True, spec.cache_limit, spec.stall)
        with (
            tempfile.TemporaryDirectory() as name,
            closing(Workspace(self.link, facts, self.tools, lease, policy)) as workspace,
        ):
            folder = Path(name)
            (folder / "word").write_text("pushed")
            try:
                staged = workspace.stage(Bundle("cat word; exit 7", gather([folder / "word"])), lambda *_: None)
                launch = staged.launch(1, spec.stall, folder)
                if (launch.stdout, launch.exit_status) != ("pushed", 7):
                    said = f"it printed {launch.stdout[:80]!r} and ended with {launch.exit_status}"
                    said += f": {last_line(launch.stderr)}"
                    return _failed("trial job", said, "Run any job with --verbose to see the device's commands.")
            except DeviceError:
                raise
            except JobError as error:
                return _failed("trial job", error.message, error.fix)
        return _ok("trial job", "a file arrived, and the exit status came back")

    def _upkeep(self) -> Iterator[Check]:
        spec = self.device.spec
        commands = Commands(self.link, spec, is_root=self.facts.root)
        report = _failed
        try:
            commands.password_for("\n".join([*spec.setup, *spec.teardown]))
            report = _warning  # Past this point, only a job that locks clocks would miss the password.
            if commands.has_sudo_password:
                sudo_password(spec)
                yield _ok("sudo", f"{spec.sudo_password_env} is set; the password was not tried")
        except JobError as error:
            yield report("sudo", error.message, error.fix)
        for name, lines in (("setup", spec.setup), ("teardown", spec.teardown)):
            if lines:
                yield _warning(name, "not tried, since it would change the device", "Try its lines with `orch exec`.")

    def _workdir(self) -> Iterator[Check]:
        workdir = self.facts.workdir
        problems = self._values("workdir")
        yield _failed("workdir", f"{workdir} {problems[0]}", _OTHER_WORKDIR) if problems else _ok("workdir", workdir)
        if (free := free_bytes(self.said)) is not None:
            detail = f"{free / 1e6:,.0f} MB free"
            fix = "Free some, run `orch clean`, or choose another 'workdir'."
            yield (
                _ok("space", detail)
                if free >= LITTLE_SPACE
                else (_warning if free > 1e6 else _failed)("space", detail, fix)
            )

    def _python(self) -> Iterator[Check]:
        spec = self.device.spec
        version = self.facts.python
        if spec.portable_python:
            yield _ok("python", f"{spec.portable_python} is pushed with each job")
        elif not spec.python and (version is None or (self.is_provisioned and not runs_the_agent(self.facts))):
            yield _ok("python", f"{version or 'none'}; commands and the programs of a kit run without it")
        elif not runs_the_agent(self.facts):
            detail = f"'{python_of(spec)}' is {version}" if version else f"'{spec.python}' does not start"
            yield _failed("python", detail, "Name a Python 3.7 or later in the device's 'python'.")
        else:
            yield _ok("python", str(version))
            engines = ", ".join(self.tools.python_modules)
            fix = f"On the device: {python_of(spec)} -m pip install onnxruntime"
            is_served = engines or self.is_provisioned
            yield _ok("engines", engines or "none") if is_served else _warning("engines", "its Python has none", fix)

    def _provision(self) -> Iterator[Check]:
        """For each runtime that would be brought if no kit had it. An NPU's is left out where it does not apply."""
        spec = self.device.spec
        chooser = Chooser(spec, self.facts, self.tools, [*self.device.kit.env, *spec.env])
        fitness = Fitness(self.link, self.facts, self.tools)
        for runtime, packages in registry.device_packages().items():
            if not chooser.needs_one(Wanted(runtime)):
                continue
            try:
                platform = fitness.platform_for(runtime)
                yield _ok("provision", f"{runtime} for {platform.name}, {availability(runtime, platform)}")
            except CannotProvision as error:
                if not packages.device_libraries:
                    yield _warning("provision", f"{runtime} cannot be brought: {error.message}", error.fix)

    def _kit(self, accelerator: Accelerator | None) -> Iterator[Check]:
        if self.device.spec.kit is None:
            fix = "Name one in the device's 'kit' to run Paddle Lite or a vendor's benchmark."
            needed = not self.facts.python and not self.device.spec.portable_python and not self.is_provisioned
            yield _warning("kit", "none, so only commands can run", fix) if needed else _ok("kit", "none")
            return
        benchmarks = [layout.program for layout in kit_layouts()]
        try:
            files = pick_kit(self.device.kit, self.facts, accelerator)
            top = {name: entry for name, entry in files.items() if "/" not in name and not is_library(name)}
            programs = [
                name
                for name, entry in top.items()
                if isinstance(entry, File) and (entry.executable or name in benchmarks)
            ]
            doubts = []
            for program in programs:
                bundle = Bundle(
                    "", files, [*self.device.kit.env.items(), *self.device.spec.env.items()], programs=[program]
                )
                if accelerator and program in benchmarks:
                    equip(bundle, accelerator)
                doubts += self.preflight.check(bundle, None)
        except DeviceError:
            raise
        except (JobError, InputError) as error:
            yield _failed("kit", error.message, error.fix)
            return
        yield from (_doubt("kit", text) for text in dict.fromkeys(doubts))
        if not doubts:
            yield _ok("kit", f"{len(files)} files; can start: {', '.join(programs) or 'no program'}")

    def _driver(self, accelerator: Accelerator | None) -> Iterator[Check]:
        if accelerator is None:
            yield _ok("driver", "no accelerator is named or detected")
            return
        try:
            files = pick_kit(self.device.kit, self.facts, accelerator)
        except (JobError, InputError):  # The kit's own check reports this.
            files = {}
        bundle = Bundle("", files, setup=list(accelerator.setup))
        doubts = [text for text in self.preflight.check(bundle, accelerator) if "needs root" not in text]
        yield from (_doubt("driver", text) for text in doubts)
        if not doubts:
            yield _ok("driver", accelerator.name)

    def _sensors(self) -> Iterator[Check]:
        zones = Zones(self.device.spec.ignore_zones)
        reading = settled_reading(self.link, self.said, zones)
        limits = ThermalSpec()
        if signs := heat_signs(reading, limits.start_limit):
            yield _warning("temperature", "; ".join(signs), "Let it cool, or give it a fan; a run will wait for it.")
        elif unsure := heat_doubts(reading, zones.left_out, limits.hot):
            yield _warning("temperature", "; ".join(unsure), "Let it cool, or name a constant in 'ignore_zones'.")
        elif reading.temperature_c is None:
            yield _warning("temperature", "no sensor is readable", "Results will say thermal: unknown. Root may help.")
        else:
            yield _ok("temperature", f"{reading.temperature_c:g} °C")
        if reading.battery_percent is not None:
            detail = f"{reading.battery_percent}%"
            yield (
                _ok("battery", detail)
                if reading.battery_percent >= limits.min_battery
                else _failed("battery", detail, "Charge it.")
            )


def _ok(name: str, detail: str) -> Check:
    return Check(name=name, status="ok", detail=detail)


def _warning(name: str, detail: str, fix: str) -> Check:
    return Check(name=name, status="warning", detail=detail, fix=fix)


def _failed(name: str, detail: str, fix: str) -> Check:
    return Check(name=name, status="failed", detail=detail, fix=fix)


def _doubt(name: str, warning: str) -> Check:
    """A warning of preflight's, whose second sentence is the fix."""
    detail, _, fix = warning.partition(". ")
    return _warning(name, detail, fix or "Check the device's 'accelerator' and its kit.")
