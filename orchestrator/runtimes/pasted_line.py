"""What a pasted line says around a program: which device it is for, in which folder, and with which variables."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.runtimes.shell_words import commands_in

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.DOTALL)
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)\}")
_THIS_FOLDER = re.compile(r"\$\(pwd\)|`pwd`")
_QUOTED_FLAG = re.compile(r"""(-[\w-]+=)(['"])(.*)\2""", re.DOTALL)
_MOST_CHARACTERS = 131_072  # Linux gives a program no longer argument or variable.
_UNDERSTOOD = ("adb", "ssh", "cd", "export", "chmod", "env")
_TERMINAL_FLAGS = ("-t", "-tt", "-T", "-n", "-q", "-x")  # These change nothing about where or how a command runs.


@dataclass
class PastedLine:
    arguments: list[str] = field(default_factory=list)  # These are the program's own.
    env: dict[str, str] = field(default_factory=dict)
    folder: str = ""  # The line went here with `cd`.
    device: str | None = None  # It is a URL.

    def on_host(self, path: str, kit: Path | None) -> str:
        """The line was written for a device, so look for ever shorter ends of its path, here and in the kit."""
        full = posixpath.join(os.path.expanduser(self.folder), os.path.expanduser(path))
        parts = Path(posixpath.normpath(full)).parts
        ends = (Path(*parts[start:]) for start in range(len(parts)))
        places = (folder / end for end in ends for folder in (Path(), kit or Path()))
        return next((str(place) for place in places if os.path.exists(place)), path)


def read_line(line: str | Sequence[str], program: str) -> PastedLine:
    reader = _Reader(program)
    try:
        for command in commands_in(line, program):
            reader.read(command)
    except RecursionError as error:
        raise InputError("the pasted line is nested too deeply", f"Paste from {program}'s name on.") from error
    if not reader.has_run:
        raise InputError(f"the pasted line never runs {program}", f"Paste up to the last of {program}'s flags.")
    return reader.line


class _Reader:
    """Follows the commands as a shell would, and refuses any whose effect it would have to drop."""

    def __init__(self, program: str) -> None:
        self.line = PastedLine()
        self.has_run = False
        self._program = program
        self._variables: dict[str, str] = {}

    def read(self, words: list[str]) -> None:
        if self.has_run:
            raise InputError(f"'{' '.join(words)}' cannot come after {self._program}", "Paste one run of it at a time.")
        own: dict[str, str] = {}
        while words and (assignment := _ASSIGNMENT.fullmatch(words[0])):
            own[assignment[1]] = self._value(assignment[1], assignment[2])
            words = words[1:]
        if not words:
            self._variables |= own
            self.line.env |= {name: value for name, value in own.items() if name in self.line.env}
            return
        name, rest = posixpath.basename(words[0]), words[1:]
        if name == self._program:
            self.line.arguments += map(self._expanded, rest)
            self.line.env |= own
            self.has_run = True
        elif name in ("adb", "ssh"):
            self._enter(*(_adb(rest, {**self.line.env, **own}) if name == "adb" else _ssh(rest)))
        elif name == "cd":
            self.line.folder = posixpath.join(self.line.folder, self._expanded("".join(rest[-1:])))
        elif name == "export":
            self._export(rest)
        elif name == "env":
            self.line.env |= own
            self.read(rest)
        elif self._is_model(words):
            self.line.arguments.append(words[0])
            self.line.env |= own
            self.read(rest)
        elif name != "chmod":  # orch makes the program executable itself.
            names = [*map(posixpath.basename, words), self._program]
            problem = f"'{' '.join(words[: names.index(self._program)])}' cannot come before {self._program}"
            raise InputError(problem, f"Leave it out. Only NAME=VALUE, {', '.join(_UNDERSTOOD)} may stand there.")

    def _is_model(self, words: list[str]) -> bool:
        """`orch bench MODEL -- LINE` arrives as one list of words."""
        following = "".join(words[1:2])
        starts_line = posixpath.basename(following) in (*_UNDERSTOOD, self._program) or _ASSIGNMENT.fullmatch(following)
        return bool(starts_line and (os.path.exists(words[0]) or re.search("[./:]", words[0])))

    def _enter(self, device: str | None, command: list[str]) -> None:
        """A device's shell has none of the variables that were set before it, and takes off another pair of quotes."""
        self.line.device = device or self.line.device
        self.line.env.clear()
        self._variables.clear()
        unquoted = [flag[1] + flag[3] if (flag := _QUOTED_FLAG.fullmatch(word)) else word for word in command]
        for words in commands_in(command[0] if len(command) == 1 else unquoted, self._program):
            self.read(words)

    def _export(self, words: list[str]) -> None:
        for word in words:
            name, assigned, text = word.partition("=")
            if assigned:
                self._variables[name] = self._value(name, text)
                if re.search(r"[$`]", self._variables[name]):
                    problem = f"the value of {name}, {text}, depends on the device's shell"
                    raise InputError(problem, "Write the value out.")
            if name in self._variables:
                self.line.env[name] = self._variables[name]

    def _value(self, name: str, text: str) -> str:
        if not name.endswith("PATH"):
            return self._expanded(text)
        # A search path's own value stays behind the new one on the device. In double quotes, the host's shell has
        # put its own there, which means nothing on a device.
        folders = self._expanded(text.removesuffix(f":{os.environ.get(name, '')}")).split(":")
        return ":".join(folder for folder in folders if folder not in ("", f"${name}", f"${{{name}}}"))

    def _expanded(self, text: str) -> str:
        known = {"PWD": ".", "HOME": "~", **self._variables}
        text = _VARIABLE.sub(lambda found: known.get(found[1] or found[2], found[0]), _THIS_FOLDER.sub(".", text))
        if len(text) > _MOST_CHARACTERS:
            raise InputError(f"a value in the pasted line has over {_MOST_CHARACTERS:,} characters", "Shorten it.")
        return text


def _adb(words: list[str], env: dict[str, str]) -> tuple[str | None, list[str]]:
    """The device that the words after `adb` name, and the command for it."""
    options, rest = _options("adb", words, ("-s",))
    if rest[:1] != ["shell"]:
        fix = "Paste from 'adb shell' on: orch pushes the kit and the model itself."
        raise InputError(f"a pasted line cannot hold 'adb {' '.join(rest[:1])}'", fix)
    serial = options.get("-s") or env.get("ANDROID_SERIAL")
    return serial and f"adb://{serial}", _options("adb shell", rest[1:], ())[1]


def _ssh(words: list[str]) -> tuple[str, list[str]]:
    """The device that the words after `ssh` name, and the command for it. Options may follow the host too."""
    options, rest = _options("ssh", words, ("-p", "-l"))
    if not rest:
        raise InputError("the pasted ssh names no host", "Write ssh USER@HOST.")
    later, command = _options("ssh", rest[1:], ("-p", "-l"))
    options |= later
    if rest[0].startswith("ssh://"):
        return rest[0], command
    user, _, host = rest[0].rpartition("@")
    user, port = options.get("-l", user), options.get("-p")
    return f"ssh://{user and f'{user}@'}{f'[{host}]' if ':' in host else host}{f':{port}' if port else ''}", command


def _options(client: str, words: list[str], taken: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The leading options, each of which has a value, and the words after them."""
    options = {}
    rest = list(words)
    while rest and rest[0].startswith("-"):
        word = rest.pop(0)
        if word[:2] in taken and (word[2:] or rest):
            options[word[:2]] = word[2:] or rest.pop(0)
        elif word not in _TERMINAL_FLAGS:
            fix = "Leave it out, and describe the device with --device, an inventory or ~/.ssh/config."
            raise InputError(f"a pasted line cannot hold '{client} {word}'", fix)
    return options, rest
