"""Finding out, before a byte is pushed, whether a bundle can start on a device.

What is certain to fail raises `JobError`, and the rest is a warning.
"""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.devices.accelerators import Accelerator
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import unpacked_in
from orchestrator.devices.preflight.binaries import Binary, FolderView
from orchestrator.devices.preflight.libraries import Loader
from orchestrator.devices.preflight.npu import npu_warnings
from orchestrator.devices.preflight.programs import is_emulated, start_problems
from orchestrator.devices.preflight.survey import Survey, survey_script
from orchestrator.devices.tools import Tools
from orchestrator.errors import JobError
from orchestrator.results.types import Facts
from orchestrator.transports.base import Transport

SURVEY_S = 60


class Preflight:
    """One for each link. It never asks the device the same thing twice."""

    def __init__(self, transport: Transport, facts: Facts, tools: Tools) -> None:
        self._transport = transport
        self._facts = facts
        self._tools = tools
        self._surveys: dict[bytes, Survey] = {}

    def check(self, bundle: Bundle, accelerator: Accelerator | None) -> list[str]:
        folder = FolderView(bundle.files)
        programs = [program for name in bundle.programs if (program := folder.read(name))]
        if not programs and not bundle.loads and accelerator is None:
            return []
        binaries = folder.reachable(programs, bundle.loads)
        survey = self._survey(survey_script(bundle, binaries, accelerator, self._facts, self._tools))
        if not survey.complete:
            return ["preflight was skipped: the device's shell did not finish its script"]
        if emulated := [program.name for program in programs if is_emulated(program, survey)]:
            return [f"{emulated[0]} is built for another CPU, so it will be timed under an emulator"]

        # A script may choose other files or change the search path, so only its own start is certain.
        scripts = [program for program in programs if program.format == "other"]
        for program in scripts or programs:
            for problem in start_problems(program, survey, self._facts):
                raise problem
        doubts = [problem for program in programs for problem in start_problems(program, survey, self._facts)]
        for problem, certain in self._library_problems(bundle, programs, folder, survey):
            if certain and not scripts:
                raise problem
            doubts.append(problem)

        warnings = [f"{problem.message}. {problem.fix}" for problem in doubts]
        if accelerator:
            warnings += npu_warnings(accelerator, folder, survey, self._facts)
        return list(dict.fromkeys(warnings))

    def _library_problems(
        self, bundle: Bundle, programs: list[Binary], folder: FolderView, survey: Survey
    ) -> Iterator[tuple[JobError, bool]]:
        """Each problem, and whether it is certain."""
        linked = [program for program in programs if program.format == "elf" and program.interpreter]
        # A preloaded library may stand in for any other.
        preloads = any(name == "LD_PRELOAD" for name, _ in bundle.env)
        # Of several programs, nobody says which one loads a library by name.
        alone = len(programs) == len(linked) == 1
        # Nobody looks inside a tree, so a search path that leads into one may find any library there.
        searched = [*survey.library_path, *(folder for program in linked for folder in program.run_path)]
        if any(f"/{name}/" in f"/{folder}/" for name in unpacked_in(bundle.files) for folder in searched):
            return
        for program in linked:
            loader = Loader(program, folder, survey, self._facts.os)
            for problem in loader.load(program.needed + (bundle.loads if alone else []), program):
                yield problem, loader.knows_the_path and not preloads
        if not alone and self._facts.os != "macos":
            for problem in Loader(None, folder, survey, self._facts.os).load(bundle.loads, None):
                yield problem, False

    def _survey(self, script: bytes) -> Survey:
        if script not in self._surveys:
            done = self._transport.run("sh -s preflight", stdin=[script], timeout=SURVEY_S)
            self._surveys[script] = Survey.parse(done.stdout.decode(errors="replace"))
        return self._surveys[script]
