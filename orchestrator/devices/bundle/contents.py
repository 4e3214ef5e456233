"""A bundle is all that a device needs to run a job: files, variables and a command."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.devices.bundle.files import Blob, File, Tree, unpacked_in
from orchestrator.devices.shell import export, prepend


@dataclass
class Bundle:
    """What a device gets in order to run one job."""

    command: str  # This shell text runs in the job's folder.
    files: Tree = field(default_factory=dict)
    # A later value wins, or goes to the front of a search path.
    env: list[tuple[str, str]] = field(default_factory=list)
    # These shell lines run first, for instance to source a vendor's script.
    setup: list[str] = field(default_factory=list)
    collect: list[str] = field(default_factory=list)  # These files are brought back, besides those that the job names.
    programs: list[str] = field(default_factory=list)  # These files are certain to be run.
    loads: list[str] = field(default_factory=list)  # These libraries are certain to be loaded by name.
    python: str = ""  # This shell word names the agent's Python. It is the one part that depends on the device.
    secret_env: list[str] = field(default_factory=list)  # These are only names. The workspace has the values.

    @cached_property
    def blobs(self) -> dict[str, Blob]:
        """Fixed on first use, so that the store, the result and the device all get the same content."""
        return {name: Blob.of(entry) for name, entry in self.files.items() if isinstance(entry, File)}

    def launch_script(self, os: str) -> str:
        # macOS drops DYLD_ variables whenever it starts a system shell, so they must be set in this last one.
        search_paths = ["LD_LIBRARY_PATH", *(["DYLD_LIBRARY_PATH"] if os == "macos" else [])]
        lines = [export(name, value) for name, value in self.env if name not in self.secret_env]
        lines += [prepend(name, '"$PWD"') for name in search_paths]
        if unpacked_in(self.files):  # Bytecode written into a cached tree would count as damage to it.
            lines.insert(0, "export PYTHONDONTWRITEBYTECODE=1")
        if self.python:
            lines.append(f"orch_python={self.python}")
        if os == "macos":
            lines.append('export ORCH_DYLD_LIBRARY_PATH="$DYLD_LIBRARY_PATH"')
        return "\n".join([*self.setup, *lines, self.command, ""])
