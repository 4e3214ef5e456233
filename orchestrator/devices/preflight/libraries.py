"""Following a program's libraries as the device's loader would: through the job's folder, then the device."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from orchestrator import registry
from orchestrator.devices.preflight.binaries import Binary, FolderView, abi_name, architecture
from orchestrator.devices.preflight.survey import STAND_IN, SYSTEM_VERSION, Installed, Survey
from orchestrator.errors import JobError

_PART_OF_MUSL = re.compile(r"lib(c|pthread|rt|m|dl|util|xnet)\.")  # musl's loader provides these libraries itself.
_ORIGIN = re.compile(r"\$(ORIGIN|\{ORIGIN\})")


class Loader:
    """One process. Where loaders differ, it takes the view under which the program would start."""

    def __init__(self, program: Binary | None, folder: FolderView, survey: Survey, os: str) -> None:
        """`program` is `None` if it is not known."""
        self._program = program
        self._folder = folder
        self._survey = survey
        self._os = os
        self._libc = program.libc if program else None
        self.knows_the_path = bool(survey.library_path)
        self._folders = [".", *(re.sub(rf"^{STAND_IN}(/|$)", "./", folder) for folder in survey.library_path)]
        # For each name, the loader might take any of these copies.
        self._loaded: dict[str, list[Binary | Installed]] = {}
        if program:
            self._loaded[posixpath.basename(program.interpreter or "")] = []
            self._add_run_path(program)

    def load(self, names: list[str], first_user: Binary | None) -> Iterator[JobError]:
        queue = [(name, first_user) for name in names]
        for name, user in queue:
            if name not in self._loaded and not (self._libc == "musl" and _PART_OF_MUSL.match(name)):
                found = self._find(name)
                copies = self._loaded[name] = [copy for copy in found if not self._misfit(copy)]
                if not copies:
                    yield self._not_found(name, user, found)
                elif isinstance(library := copies[0], Binary):
                    self._loaded.setdefault(library.soname or name, copies)
                    self._add_run_path(library)
                    queue += [(needed, library) for needed in library.needed]
            if user and self._libc == "glibc":
                yield from self._check_versions(name, user)

    def _add_run_path(self, binary: Binary) -> None:
        origin = posixpath.dirname(binary.name) or "."
        folders = [_ORIGIN.sub(lambda _: origin, folder) for folder in binary.run_path]
        self._folders += folders
        if any("$" in folder for folder in folders):  # Only the real loader can expand $LIB and $PLATFORM.
            self.knows_the_path = False

    def _find(self, name: str) -> list[Binary | Installed]:
        places = [name] if "/" in name else [posixpath.join(folder, name) for folder in self._folders]
        return [*filter(None, map(self._folder.read, places)), *self._survey.libraries.get(name, [])]

    def _misfit(self, library: Binary | Installed) -> str | None:
        """Why the process cannot use this copy."""
        if isinstance(library, Installed) and len(library.head) < 20:
            return None
        if not library.head.startswith(b"\x7fELF"):
            return "is not an ELF library"
        program = self._program
        if program is None:
            return None
        if architecture(library.head) != architecture(program.head):
            return f"is built for {abi_name(library.head, self._os)}, but {program.name} for {program.abi(self._os)}"
        if isinstance(library, Binary) and self._libc not in (None, "musl") and library.libc not in (None, self._libc):
            return f"is built for {library.libc}, but {program.name} for {self._libc}"
        return None

    def _not_found(self, name: str, user: Binary | None, misfits: list[Binary | Installed]) -> JobError:
        if misfits and isinstance(wrong := misfits[0], Binary):
            fix = f"Replace {wrong.source}. A program and its libraries must be built for the same OS and ABI."
            return JobError("wrong-abi", f"{wrong.name} {self._misfit(wrong)}", fix)
        wanted = f"{user.name} needs {name}" if user and name in user.needed else f"the job loads {name}"
        problem = f"{wanted}, which is neither in the job's folder nor on the device's search path"
        fix = f"Add {name} to the kit, or its folder on the device to LD_LIBRARY_PATH in 'env'."
        if misfits and isinstance(other := misfits[0], Installed):
            problem = f"{wanted}, and the device's {other.path} {self._misfit(other)}"
        if elsewhere := [copy for copy in self._folder.anywhere(name) if not self._misfit(copy)]:
            fix = (
                f"It is in the subfolder {posixpath.dirname(elsewhere[0].name)}: add that to LD_LIBRARY_PATH in 'env'."
            )
        sources = [one.library_sources[name] for one in registry.backends() if name in one.library_sources]
        return JobError("missing-library", problem, " ".join([fix, *sources]))

    def _check_versions(self, name: str, user: Binary) -> Iterator[JobError]:
        copies, wanted = self._loaded.get(name, []), user.needed_versions.get(name, [])
        if copies and isinstance(copies[0], Binary):
            copies = copies[:1]  # The job's folder is searched first.
        else:
            wanted = [version for version in wanted if re.fullmatch(SYSTEM_VERSION, version)]
        if not copies or any(not copy.versions or copy.versions.issuperset(wanted) for copy in copies):
            return
        library = copies[0]
        newest = max(set(wanted) - library.versions, key=_numbers)
        family = [one for one in library.versions if one.startswith(newest.rpartition("_")[0] + "_")]
        has = f"stops at {max(family, key=_numbers)}" if family else "lacks it"
        if isinstance(library, Binary):
            where = f"the kit's {library.name}"
            fix = f"Replace {library.source} with a newer one."
        else:
            where = f"the device's {library.path}"
            fix = f"Build {user.name} on a system no newer than the device's."
        yield JobError("wrong-abi", f"{user.name} needs {newest}, but {where} {has}", fix)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
