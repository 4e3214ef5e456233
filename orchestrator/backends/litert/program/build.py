"""Which `benchmark_model` a kit holds. LiteRT publishes two programs of that name, and each release has other flags."""

from __future__ import annotations

import re
from dataclasses import dataclass

from orchestrator.plugin import JobError
from orchestrator.plugin.program import Tree

PROGRAM = "benchmark_model"


def program_in(files: Tree) -> str | None:
    """Downloads have their platform in front, as in `android_aarch64_benchmark_model`."""
    found = sorted(name for name in files if re.fullmatch(rf"([\w-]+_)?{PROGRAM}(_plus_flex)?", name))
    if len(found) > 1:
        problem = f"the job's files hold several builds of {PROGRAM}: {', '.join(found)}"
        raise JobError("unsupported-option", problem, "Keep only this device's in its kit.")
    return next(iter(found), None)


@dataclass(frozen=True)
class Build:
    name: str
    flags: frozenset[str]  # It is empty if the help has not been read, or lists none, as with some wrapper scripts.

    @classmethod
    def of(cls, name: str, help_text: str | None) -> Build:
        return cls(name, frozenset(re.findall(r"^[ \t]+--([\w-]+)[= ]", help_text or "", re.MULTILINE)))

    def takes(self, flag: str) -> bool:
        return not self.flags or flag in self.flags

    @property
    def is_compiled_model(self) -> bool:
        """LiteRT 2's program reaches NPUs, but takes no inputs and gives no outputs. The other is the interpreter's."""
        return "use_npu" in self.flags
