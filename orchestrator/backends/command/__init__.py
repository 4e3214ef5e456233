"""Any shell command, for programs that orch knows nothing about."""

from __future__ import annotations

from orchestrator.registry import Backend

BACKEND = Backend(runtimes={"command": "orchestrator.backends.command.runtime:Command"})
