"""From text to YAML nodes, forgiving the white space that editors and web pages leave behind."""

from __future__ import annotations

import re
import warnings
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import Node

from orchestrator.errors import InputError

MAX_DEPTH = 32
MAX_VALUES = 200_000

_TAB_WIDTHS = (2, 4, 8)
# It matches a line's indentation, dashes and key.
_BEFORE_A_VALUE = re.compile(r"^(?:[^\S\n]|-)*(?:[\w.-]+:[^\S\n]*)?", re.MULTILINE)
_PLAIN_SPACES = str.maketrans("\u00a0\u3000", "  ")
# What a line that YAML refuses may hold, and the cause and fix that follow from it.
_CAUSES = {
    "\t": ("the meaning of this tab depends on its width", "Replace the tabs with spaces."),
    "```": ("this is a Markdown fence, not YAML", "Remove the lines of backticks."),
    "\uff1a": ("this line has a full-width colon", "Write ': ' instead."),
}


class _TooLarge(InputError):
    """No other reading of the text would be smaller."""


def check_size(place: object, depth: int, values: int, fix: str) -> None:
    if depth > MAX_DEPTH:
        raise _TooLarge(f"{place}: the file is nested deeper than {MAX_DEPTH} levels", fix)
    if values > MAX_VALUES:
        raise _TooLarge(f"{place}: the file expands to more than {MAX_VALUES:,} values", fix)


class _BoundedComposer(Composer):
    """Stops at a limit. Parsing all of a file that is beyond one could take minutes."""

    path: Path
    levels = values = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.values += index is not None  # A key is not a value.
        place = f"{self.path}:{self.parser.peek_event().start_mark.line + 1}"
        check_size(place, self.levels, self.values, "Check that this is the right file.")
        self.levels += 1
        node = super().compose_node(parent, index)
        self.levels -= 1
        return node


def readings_of(text: str, path: Path) -> tuple[list[Node | None], InputError | None]:
    """What the text may mean. Tabs that YAML refuses give a reading for each width, and the error if those differ."""
    text = _BEFORE_A_VALUE.sub(lambda match: match[0].translate(_PLAIN_SPACES), text)
    try:
        return [_compose(text, path)], None
    except InputError as error:
        if "\t" not in text or isinstance(error, _TooLarge):
            raise
        tab_error = error
    readings = []
    errors = []
    for width in _TAB_WIDTHS:
        try:
            readings.append(_compose(_without_tabs(text, width), path))
        except _TooLarge:
            raise
        except InputError as error:
            errors.append(error)
    if not readings:  # It fails at every width, so the tabs are not the cause.
        raise errors[0]
    return readings, tab_error


def _without_tabs(text: str, width: int) -> str:
    """A tab inside a value comes out differently at each width, so it is never changed unnoticed."""
    return _BEFORE_A_VALUE.sub(lambda match: match[0].expandtabs(width), text).replace("\t", " " * width)


def _compose(text: str, path: Path) -> Node | None:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _BoundedComposer
    yaml.composer.path = path
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # An anchor may be defined again.
            root: Node | None = yaml.compose(text)
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        # A bad escape or %YAML line raises one of the plain errors.
        raise _explain(error, path, text) from error
    return root


def _explain(error: Exception, path: Path, text: str) -> InputError:
    if not isinstance(error, MarkedYAMLError) or error.problem_mark is None:
        problem = str(error).partition("\n")[0]
        return InputError(f"{path}: not valid YAML: {problem}", "Save the file as plain UTF-8 text.")
    lines = text.split("\n")
    for mark in filter(None, (error.problem_mark, error.context_mark)):
        for sign, (cause, fix) in _CAUSES.items():
            if sign in "".join(lines[mark.line : mark.line + 1]):
                return InputError(f"{path}:{mark.line + 1}: {cause}", fix)
    fix = "Check the indentation here and on the line above, and quote any value that holds ': ', '#', '{' or '*'."
    if "escape" in str(error.problem):
        fix = "Write the value in single quotes, where a backslash means itself."
    if "another document" in str(error.problem):
        return InputError(f"{path}:{error.problem_mark.line + 1}: a second document starts here", "Remove the '---'.")
    return InputError(f"{path}:{error.problem_mark.line + 1}: not valid YAML: {error.problem}", fix)
