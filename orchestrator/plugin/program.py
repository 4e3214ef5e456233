"""More for a plug-in that drives a vendor's benchmark program, and not an engine in the agent."""

from orchestrator.devices.artifacts import OUT
from orchestrator.devices.bundle.files import PRIVATE, File, Inline, Tree
from orchestrator.results.types import Latency, Output
from orchestrator.runtimes.agent import MODEL, measured_memory, program_bundle
from orchestrator.runtimes.failures import last_words, process_failure, quoting
from orchestrator.runtimes.text import number

__all__ = [
    "MODEL",
    "OUT",
    "PRIVATE",
    "File",
    "Inline",
    "Latency",
    "Output",
    "Tree",
    "last_words",
    "measured_memory",
    "number",
    "process_failure",
    "program_bundle",
    "quoting",
]
