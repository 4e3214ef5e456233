"""Every error that orch raises on purpose. Each names a cause and, where there is one, a fix."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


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
    """The device or the link to it failed, through no fault of the job."""


class NotApplicable(JobError):
    """The job cannot apply to this device, so it is skipped."""


def raise_all(errors: Iterable[InputError]) -> None:
    """Raise one error that lists each distinct problem, so that users fix a file in one pass."""
    distinct = list({str(error): error for error in errors}.values())
    if len(distinct) == 1:
        raise distinct[0]
    if distinct:
        raise InputError("\n".join([f"{len(distinct)} problems:", *map(str, distinct)]))


def suggest(word: str, choices: Iterable[str]) -> str:
    """A fix for a word that is not among the choices: the nearest one, else the list."""
    by_lower = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[nearest[0]]}'?"
    return f"Choose from: {', '.join(sorted(by_lower.values()))}." if by_lower else "None is defined."
