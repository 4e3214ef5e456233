"""Why a process failed, from the signs that any program leaves: the loader's messages and its exit status."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.errors import JobError

_SIGNALS = {4: "SIGILL", 6: "SIGABRT", 8: "SIGFPE", 9: "SIGKILL", 11: "SIGSEGV", 15: "SIGTERM"}
_SIGNAL_FIXES = {
    "SIGILL": "The program uses instructions that this CPU lacks; build it for this device.",
    "SIGKILL": "The device may have run out of memory; see its dmesg.",
}
# A name is looked for only where a word starts. Otherwise the time grows with the square of a long word's length.
_MISSING_LIBRARY = re.compile(
    r'library "([^"]+)" not found|(?<![^\s:,])([^\s:,]+): cannot open shared object|Library not loaded: (\S+)'
)
_MISSING_SYMBOL = re.compile(
    r"(?<!\S)(\S+): undefined symbol: (\w+)|cannot locate symbol \"(\w+)\" referenced by \"([^\"]+)\""
)
_MISSING_VERSION = re.compile(r"version [`'](\S+)' not found")
_WRONG_ABI = re.compile(r"Exec format error|wrong ELF class|not executable: \d\d-bit ELF|is \d\d-bit instead of", re.I)
# What shells, C++ runtimes and stack traces say of any crash, whatever its cause.
_BOILERPLATE = re.compile(
    r"(.*: line \d+: +\d+ )?(Aborted|Abort trap|Segmentation fault|Illegal instruction|Bus error|Killed)"
    r"(: \d+)?( +\(core dumped\))?(?(1).*)"
    r"|terminate called (after throwing an instance of '.*'|without an active exception)|what\(\): +std::exception"
    r"|(libc\+\+abi: )?terminating (with|due to) uncaught exception of type [\w:]+(: std::exception)?"
    r"|\*\*\* Check failure stack trace: \*\*\*|@ +0x[\da-f]+ .*|\W*"
)
_PYTHON_FRAMES = re.compile(r"^Traceback \(most recent call last\):\n(?: .*\n)*", re.MULTILINE)
_QUOTED_LINES = 3
_QUOTED_WIDTH = 300


class Sign(NamedTuple):
    """A pattern in a vendor's log, and the error that it means. The message may hold the pattern's groups."""

    pattern: str
    code: str
    message: str
    fix: str


def first_sign(signs: Iterable[Sign], text: str) -> JobError | None:
    """The error of the first sign that matches the text, if any does."""
    for sign in signs:
        if match := re.search(sign.pattern, text, re.MULTILINE):
            return JobError(sign.code, sign.message.format(*match.groups()), sign.fix)
    return None


def loader_failure(text: str) -> JobError | None:
    """A library or program that could not be loaded, in glibc's, bionic's or dyld's words."""
    if match := _MISSING_LIBRARY.search(text):
        library = next(filter(None, match.groups()))
        return JobError("missing-library", f"{library} was not found", f"Add {library} to the device's kit.")
    if match := _MISSING_SYMBOL.search(text):
        library = (match[1] or match[4]).rpartition("/")[2]
        symbol = match[2] or match[3]
        fix = f"Use a {library} that was built for the device's driver and for the libraries beside it."
        return JobError("missing-library", f"{library} needs the symbol {symbol}, which no library has", fix)
    if match := _MISSING_VERSION.search(text):
        fix = "Build the program against libraries as old as the device's."
        return JobError("wrong-abi", f"the device's libraries lack version {match[1]}", fix)
    if match := _WRONG_ABI.search(text):
        return JobError(
            "wrong-abi", f"a program or library does not suit the device: {match[0]}", "Use a build for its ABI."
        )
    return None


def process_failure(launch: LaunchFiles, program: str) -> JobError:
    """The best explanation of a launch that ended with a non-zero status."""
    return exit_failure(program, launch.exit_status or 0, launch.stdout, launch.stderr)


def exit_failure(program: str, status: int, stdout: str, stderr: str) -> JobError:
    # A loader's error is a process's last words. Earlier ones are usually attempts that it recovered from.
    if error := loader_failure("\n".join(stderr.strip().splitlines()[-1 if status < 126 else -5 :])):
        return error
    signal = _SIGNALS.get(status - 128)
    ending = f"was killed by {signal}" if signal else f"exited with status {status}"
    said = last_words(stderr) or last_words(stdout)
    fix = _SIGNAL_FIXES.get(signal or "", "See the launch's logs, among the result's artefacts.")
    if status in (126, 127):
        fix = "Check that the program is in the job's files, is executable, and is called as ./NAME."
    return JobError("crashed", quoting(f"{program} {ending}", said), fix)


def quoting(problem: str, said: str) -> str:
    """A message that ends with what the program said, if it said anything."""
    return f"{problem}: {said}" if said else problem


def last_words(log: str) -> str:
    """The last few lines that may tell why a program stopped. The very last is often only the shell's "Aborted"."""
    tail = map(str.strip, _PYTHON_FRAMES.sub("", log).splitlines()[-200:])
    lines = [line[:_QUOTED_WIDTH] for line, _ in groupby(tail) if not _BOILERPLATE.fullmatch(line)]
    # A program that spoke again after a loader's error had recovered from it.
    earlier = [line for line in lines[-_QUOTED_LINES:-1] if not loader_failure(line)]
    return " | ".join(earlier + lines[-1:])


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()[:_QUOTED_WIDTH]
