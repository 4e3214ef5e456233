"""Pasted shell text as the words of its commands. It is only ever read: no shell sees it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Final

from orchestrator.errors import InputError

_PIECE = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|<>'"\\]"""
# A flag's value may be a list such as `A=1;B=2`, whose quotes an outer shell has used up.
_TOKEN = re.compile(
    rf"(?P<end>;|&&|\n)|\s|#[^\n]*|(?P<word>-(?:{_PIECE}|;(?=\w+=))*|(?:{_PIECE})+)|(?P<other>.)", re.DOTALL
)
_FLAG_BEFORE_LIST = re.compile(r"(?<!\S)(--[\w-]+)[ \t]+(?=\w+=[^\s;]*;\w+=)")  # With `=` they are one such word.
_QUOTING = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)""", re.DOTALL)
# Copying a line often leaves blanks after a backslash, or turns the line break after it into one.
_CONTINUATION = re.compile(r"\\[ \t]*\r?\n|(?<=\s)\\(?=\s)")
_END: Final = None  # It stands between two commands.


def commands_in(line: str | Sequence[str], program: str) -> list[list[str]]:
    """`line` is shell text, or words that a shell has split. A word that is itself a line for `program` is opened."""
    commands: list[list[str]] = []
    has_ended = True
    for word in _opened(list(_tokens(line)) if isinstance(line, str) else _with_ends(line), program):
        if word is _END:
            has_ended = True
            continue
        # A flag continues the command before it, because copying often loses a line's last backslash.
        if has_ended and not (commands and word.startswith("-")):
            commands.append([])
        commands[-1].append(word)
        has_ended = False
    return commands


def words_in(line: str | Sequence[str]) -> list[str]:
    """The words of a line that names no program, such as a model and some flags."""
    return [word for word in (_tokens(line) if isinstance(line, str) else _with_ends(line)) if word is not _END]


def _with_ends(words: Sequence[str]) -> list[str | None]:
    return [_END if word in (";", "&&") else word for word in words if word.strip("\\ \n")]


def _opened(words: Sequence[str | None], program: str) -> Iterator[str | None]:
    for word in words:
        if word and _is_line_for(program, word):
            yield from _opened(list(_tokens(word)), program)
        else:
            yield word


def _is_line_for(program: str, word: str) -> bool:
    """Or a part of one that ends a command, as in `adb shell "cd DIR;" ./PROGRAM`."""
    if word.startswith("-"):
        return False
    if word.rstrip().endswith((";", "&&")) and not re.match(r"\w+=|;|&&", word):  # `A=1;B=2;` is a flag's value.
        return True
    return program in word and bool(re.search(rf"{re.escape(program)}[\s\\]+-|;|&&|\n", word))


def _tokens(text: str) -> Iterator[str | None]:
    for token in _TOKEN.finditer(_FLAG_BEFORE_LIST.sub(r"\1=", _CONTINUATION.sub(" ", text))):
        if token["end"]:
            yield _END
        elif token["word"]:
            yield _QUOTING.sub(_unquoted, token["word"])
        elif token["other"] in ("|", "&", "<", ">"):
            fix = "Leave out pipes and redirections: the logs are kept with the result."
            raise InputError(f"a pasted line cannot hold '{token['other']}'", fix)
        elif token["other"]:
            raise InputError(f"cannot read the pasted line: its {token['other']} is not closed", "Check its quotes.")


def _unquoted(piece: re.Match[str]) -> str:
    """`shlex` would do, but its time grows with the square of a word's length."""
    return piece[1] or piece[3] or re.sub(r'\\(["\\])', r"\1", piece[2] or "")
