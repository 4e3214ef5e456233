"""orch's folder on one device, and the jobs that are staged in it."""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable
from dataclasses import replace
from shlex import quote

from orchestrator.devices.artifacts import OUT
from orchestrator.devices.bundle import secret_env
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import PRIVATE, Folder, Inline
from orchestrator.devices.bundle.secret_env import NO_SECRETS, Secrets
from orchestrator.devices.remote.cache import reusable_folders
from orchestrator.devices.remote.device_state import DeviceState
from orchestrator.devices.remote.job_folder import JobFolder
from orchestrator.devices.remote.lease import Lease
from orchestrator.devices.remote.sync import Sync, SyncPolicy
from orchestrator.devices.shell import ownership, script
from orchestrator.devices.tools import Tools
from orchestrator.results.types import Facts
from orchestrator.transports.base import Transport

FRESH_S = 2  # For this long, the reading from the end of one launch serves for the start of the next.
# The supervisor believes a status of 0 only if it came from the process that left this note.
_SIGN = f"echo $$ >{OUT}/launched\n"
_SCRIPTS = ("cache.sh", "supervisor.sh", "sensors.sh", "load.sh", "clocks.sh", "resume.sh")


class Workspace:
    """Any number of jobs can be staged at once, but only one runs at a time."""

    def __init__(
        self,
        transport: Transport,
        facts: Facts,
        tools: Tools,
        lease: Lease,
        policy: SyncPolicy,
        job_secrets: Secrets = NO_SECRETS,
    ) -> None:
        self._transport = transport
        self._facts = facts
        self._tools = tools
        self._lease = lease
        self._policy = policy
        self._folders: list[JobFolder] = []
        self._secrets = job_secrets
        self.state = DeviceState(mask=job_secrets.mask)

    @property
    def job_names(self) -> list[str]:
        """Of the folders that this workspace may have on the device."""
        return [name for folder in self._folders for name in folder.names]

    def stage(self, bundle: Bundle, on_sent: Callable[[int, int], object], *, check_space: bool = True) -> JobFolder:
        """Make a folder for this bundle. `on_sent` gets the bytes pushed, and those to push.

        The same command removes the folders that have been released, which saves a round trip.
        """
        self._tools.require_essentials()
        scripts = {name: self._tools.settings() + script(name) for name in _SCRIPTS}
        scripts["launch.sh"] = (_SIGN + secret_env.loading(bundle) + bundle.launch_script(self._facts.os)).encode(
            errors="surrogateescape"
        )
        scripts["cache.sh"] = ownership() + scripts["cache.sh"]
        scripts["lease.sh"] = ownership() + script("lease.sh") + f"lease={quote(self._lease.entry)}\n".encode()
        tree = {**bundle.files, **{f"{PRIVATE}/{name}": Inline(text) for name, text in scripts.items()}}
        tree[OUT] = Folder()
        if bundle.secret_env:
            self._tools.require("chmod", why="'secret_env' needs")
            tree[secret_env.FILE] = self._secrets.file_for(bundle.secret_env)
        policy = replace(self._policy, check_space=check_space, verify=self._policy.verify or self.state.distrust_cache)
        self.state.distrust_cache = False
        self.state.clear_the_way()

        released = [name for folder in self._folders if folder.released for name in folder.names]
        follows = next(one.sealed for one in self._folders if one.released) if len(released) == 1 else None
        folder = self._new_folder(f"{self._lease.name}.{secrets.token_hex(4)}", bundle)
        self._folders = [*(one for one in self._folders if not one.released), folder]
        sync = Sync(
            self._transport, self._facts.workdir, folder.path, tree, bundle.blobs, policy, self._tools, self._in_use
        )
        if self._tools.find_describes_files:
            sync.reusable = reusable_folders(tree) - self.state.altered_folders
        try:
            folder.stage(sync, released, on_sent, follows)
            if time.monotonic() - self.state.read_at >= FRESH_S:  # Its staging rides with its launch, and read nothing.
                self._read_sensors()
        except BaseException:
            folder.release()
            raise
        return folder

    def adopt(self, name: str, bundle: Bundle) -> JobFolder | None:
        """Take over a folder that a run staged before its host died. None if it is gone, or its job was stopped."""
        folder = self._new_folder(name, bundle)
        if bundle.secret_env and not self._has_the_same_secrets(folder, bundle):
            folder.stop()  # Its logs may hold the old values, which could not be masked.
        found = folder.has_begun()
        # An attempt that lost its link may have adopted and released it, which would have it stopped and removed.
        self.state.unattended = [one for one in self.state.unattended if one.name != name]
        self._folders = [*(one for one in self._folders if one.name != name), folder]
        if not found:
            folder.release()
            return None
        self.state.unattended.append(folder)
        return folder

    def stop(self) -> None:
        """End the running launch, and any that is about to start. May be called from another thread."""
        for folder in self._folders:
            folder.stop()

    def close(self) -> None:
        """End whatever still runs, remove the jobs' folders, and release the lease."""
        self._lease.release("".join(folder.removal for folder in self._folders), self._policy.stall)
        self._folders = []
        self.state.unattended = []

    def _read_sensors(self) -> None:
        done = self._transport.run("sh -s full", stdin=[script("sensors.sh")], timeout=self._policy.stall)
        self.state.note_reading(done.stdout.decode(errors="replace"))

    def _has_the_same_secrets(self, folder: JobFolder, bundle: Bundle) -> bool:
        done = self._transport.run(f"cat {quote(folder.path)}/{secret_env.FILE}", timeout=self._policy.stall)
        return done.stdout == self._secrets.file_for(bundle.secret_env).content

    def _new_folder(self, name: str, bundle: Bundle) -> JobFolder:
        needs = {blob.name for blob in bundle.blobs.values()}
        return JobFolder(self._transport, self._facts.workdir, name, needs, self.state, self._policy, self._tools)

    def _in_use(self) -> set[str]:
        return {name for folder in self._folders if not folder.released for name in folder.needs}
