"""Every error that orch raises on purpose. Each names a cause and, where there is one, a fix."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class OrchError(Exception):
    """Base class. `message` is the cause and `fix` is what to do about it."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.message}\n  fix: {self.fix}" if self.fix else self.message


class InputError(OrchError):
    """A file, flag or argument is wrong. No device was touched."""

    def at(self, where: object) -> InputError:
        """The same error, prefixed with the place that caused it."""
        return InputError(f"{where}: {self.message}", self.fix)


class JobError(OrchError):
    """One job failed. `code` becomes the result's `error.code`."""

    def __init__(self, code: str, message: str, fix: str = "") -> None:
        super().__init__(message, fix)
        self.code = code


class DeviceError(JobError):
    """The device or the link to it failed, through no fault of the job. Only such errors are retried."""


class LaunchLost(DeviceError):
    """The device answers again, but the launch cannot be taken up where it was left."""


class NotApplicable(JobError):
    """The job cannot apply to this device, so it is skipped."""


class InputErrors(InputError):
    """Several problems, reported together so that users fix a file in one pass."""

    def __init__(self, errors: list[InputError]) -> None:
        super().__init__("\n".join([f"{len(errors)} problems:", *map(str, errors)]))
        self.errors = errors


def raise_all(errors: Iterable[InputError]) -> None:
    """Raise the distinct problems among `errors`, if there are any."""
    single = (each for error in errors for each in getattr(error, "errors", [error]))
    distinct = list({str(error): error for error in single}.values())
    if distinct:
        raise distinct[0] if len(distinct) == 1 else InputErrors(distinct)


@contextmanager
def collecting(errors: list[InputError]) -> Iterator[None]:
    """Keep going after an `InputError`, adding it to `errors`."""
    try:
        yield
    except InputError as error:
        errors.append(error)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A fix for a word that is not among the choices: the nearest one, else the list."""
    by_lower = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[nearest[0]]}'?"
    return f"Choose from: {', '.join(sorted(by_lower.values()))}." if by_lower else "None is defined."
