"""Whether the device's kernel will start a program."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from shlex import quote

from orchestrator.devices.preflight.binaries import Binary, architecture
from orchestrator.devices.preflight.survey import Survey
from orchestrator.errors import JobError
from orchestrator.results.types import Facts

# By ELF machine and class: the kernels that may run it (`uname -m`), and what its emulators are called.
# A 64-bit kernel calls itself armv8l or i686 to a 32-bit userland.
_RUNS_ON = {
    (3, 1): ("i.86|x86_64", "i386"),
    (40, 1): ("arm.*|aarch64", "arm"),
    (62, 2): ("x86_64|i686", "x86_64|rosetta|box64"),
    (183, 2): ("aarch64|arm64|armv8l", "aarch64|arm64"),
    (243, 2): ("riscv64", "riscv64"),
}


def start_problems(program: Binary, survey: Survey, facts: Facts) -> Iterator[JobError]:
    device = f"{facts.os}/{facts.abi}"
    rebuild = f"Replace {program.source} with a build for {device}."
    if program.format != "other" and (program.format == "mach-o") != (facts.os == "macos"):
        system = "macOS" if program.format == "mach-o" else "Linux or Android"
        yield JobError("wrong-abi", f"{program.name} is built for {system}, but the device is {device}", rebuild)
    elif program.format == "elf":
        if problem := _elf_problem(program, survey, facts):
            yield JobError("wrong-abi", problem, rebuild)
    elif program.interpreter:
        yield from _script_problems(program, program.interpreter, survey)
    if not program.executable:
        yield JobError("wrong-abi", f"{program.name} is not executable", f"Run: chmod +x {quote(str(program.source))}")
    if survey.noexec_mount:
        problem = f"no program can run in {facts.workdir}, because {survey.noexec_mount} is mounted noexec"
        yield JobError("bad-workdir", problem, "Set the device's 'workdir' to a folder on another file system.")


def is_emulated(program: Binary, survey: Survey) -> bool:
    """Whether the kernel would hand it to an emulator, which has a loader and libraries of its own."""
    if program.format != "elf" or _kind(program) not in _RUNS_ON:
        return False
    return _is_foreign(program, survey) and bool(re.search(_RUNS_ON[_kind(program)][1], survey.emulators))


def _kind(program: Binary) -> tuple[int, int]:
    return int.from_bytes(program.head[18:20], "little"), program.head[4]


def _is_foreign(program: Binary, survey: Survey) -> bool:
    """A kernel that the table does not know gets the benefit of the doubt."""
    runs = [kind for kind, (kernels, _) in _RUNS_ON.items() if re.fullmatch(kernels, survey.machine)]
    return bool(runs) and _kind(program) not in runs


def _elf_problem(program: Binary, survey: Survey, facts: Facts) -> str | None:
    loader = survey.interpreters.get(program.interpreter or "")
    if loader and architecture(loader) == architecture(program.head):
        return None  # Even a foreign loader is only ever installed in order to be used.
    built_for = f"{program.name} is built for {program.abi(facts.os)}"
    if loader or _is_foreign(program, survey):
        return f"{built_for}, but the device is {facts.abi}"
    if loader is not None or not (program.interpreter or "").startswith("/"):
        return None
    libc = {"bionic": " and Android's bionic", None: ""}.get(program.libc, f" and {program.libc}")
    instead = f" (it has {', '.join(survey.loaders)})" if survey.loaders else ""
    return f"{built_for}{libc}, whose loader {program.interpreter} is not on this {facts.os} device{instead}"


def _script_problems(script: Binary, interpreter: str, survey: Survey) -> Iterator[JobError]:
    line = script.head.partition(b"\n")[0]
    # The carriage return becomes part of the last word, which only some interpreters forgive in an option.
    strict = len(line[2:].split()) == 1 or posixpath.basename(interpreter).endswith(("env", "sh"))
    if line.endswith(b"\r") and strict:
        problem = f"{script.name} has Windows line endings, which break its #! line"
        yield JobError("wrong-abi", problem, f"Save {script.source} with Unix line endings.")
    elif interpreter.startswith("/") and interpreter not in survey.interpreters:
        problem = f"{script.name} is a script for {interpreter}, which is not on the device"
        yield JobError("wrong-abi", problem, f"Name one of the device's own shells on the #! line of {script.source}.")
