"""Field types that accept values as people write them."""

from __future__ import annotations

import glob
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from orchestrator.errors import InputError, suggest

T = TypeVar("T")

_SECONDS = {"": 1, "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_DTYPE_ALIASES = {
    "float": "float32", "fp32": "float32", "fp16": "float16", "half": "float16", "double": "float64",
    "bf16": "bfloat16", "long": "int64", "int": "int32", "str": "string",
}  # fmt: skip
DTYPES = [
    "float32", "float16", "float64", "bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz",
    "int4", "int8", "int16", "int32", "int64", "uint4", "uint8", "uint16", "uint32", "uint64",
    "bool", "string", "complex64", "complex128",
]  # fmt: skip


class Problem(ValueError):
    """Carries an `InputError` through pydantic, which passes on only `ValueError`."""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.error = InputError(message, fix)


def as_text(value: Any) -> Any:
    """The text that a YAML scalar was written as."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str) and "\0" in value:
        raise Problem("text cannot hold a NUL character", "Remove it.")
    return str(value) if isinstance(value, int | float | Path) else value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def split_at(separator: str) -> BeforeValidator:
    """A validator for a list that may be written as one text, as on a vendor's command line."""
    return BeforeValidator(
        lambda value: [*filter(None, value.split(separator))] if isinstance(value, str) else as_list(value)
    )


def choose(choices: Sequence[str], value: Any) -> str:
    """The choice that `value` spells, in any letter case."""
    word = str(as_text(value)).strip()
    for choice in choices:
        if choice.lower() == word.lower():
            return choice
    raise Problem(f"unknown value '{word}'", suggest(word, choices))


def one_of(*choices: str) -> BeforeValidator:
    """`Annotated[str, one_of("a", "b")]` takes either word, in any letter case."""
    return BeforeValidator(lambda value: choose(choices, value))


def expand_variables(text: str) -> str:
    def value_of(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise Problem(f"the variable {match[1]} is not set", f"Export {match[1]}, or write its value here.")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)\}", value_of, text)


def folder_of(context: Any) -> Path:
    """The folder of the file that is being validated."""
    folder: Path = (context or {}).get("folder", Path())
    return folder


def host_path(value: Any, info: ValidationInfo) -> Path:
    """A path on the host, relative to the file that names it."""
    text = as_text(value)
    if not isinstance(text, str) or not text:
        raise Problem("must be a path")
    return (folder_of(info.context) / os.path.expanduser(expand_variables(text))).absolute()


def must_exist(path: Path) -> Path:
    if os.path.exists(path):
        return path
    if os.path.islink(path):
        raise Problem(f"{path} is a link to {os.readlink(path)}, which does not exist", "Restore or remove the link.")
    beside = os.listdir(path.parent) if os.access(path.parent, os.R_OK) and os.path.isdir(path.parent) else []
    fix = suggest(path.name, beside)
    if not fix.startswith("Did you mean"):
        fix = "Check the path. A relative path starts from the file that names it."
    raise Problem(f"{os.path.normpath(path)} does not exist", fix)


def _expand_globs(values: Any, info: ValidationInfo) -> list[Path]:
    found = []
    for value in as_list(values):
        path = host_path(value, info)
        pattern = os.path.expanduser(expand_variables(as_text(value)))
        if os.path.lexists(path) or not glob.has_magic(pattern):
            found.append(must_exist(path))
            continue
        folder = host_path(".", info)
        matches = sorted(glob.glob(pattern, root_dir=folder, recursive=True))
        if not matches:
            raise Problem(f"no file matches '{pattern}'", f"Check the pattern; it starts from {folder}.")
        found += [must_exist(folder / match) for match in matches]
    return found


def duration_of(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"\s*(\d*\.?\d+(?:e\d{1,2})?)\s*([a-z]*)\s*", value.lower())
    if not match or match[2] not in _SECONDS:
        raise Problem(f"'{value}' is not a duration", "Write seconds, or a number with a unit: 90s, 10m, 1h.")
    return float(match[1]) * _SECONDS[match[2]]


def _bytes(value: Any) -> Any:
    match = re.fullmatch(r"\s*(\d{0,15}\.?\d{1,15})\s*([kmgt])i?b?\s*", str(value).lower())
    if not match:
        raise Problem(f"'{value}' is not a size", "Write a number with a unit: 500MB, 4GB.")
    return int(float(match[1]) * 1000 ** ("kmgt".index(match[2]) + 1))


def _share(value: Any) -> Any:
    """`2%`, or the fraction `0.02`."""
    if isinstance(value, str) and re.fullmatch(r"\s*\d*\.?\d+\s*%\s*", value):
        return float(value.replace("%", "")) / 100
    if isinstance(value, int | float) and value >= 1:
        raise Problem(f"{value} would be {value * 100}%", f"Write {value}% if that is meant.")
    return value


def _cores(value: Any) -> list[int]:
    text = ",".join(map(str, as_list(value))).replace(" ", "")
    if not re.fullmatch(r"\d{1,3}(-\d{1,3})?(,\d{1,3}(-\d{1,3})?)*", text):
        raise Problem(f"'{text}' is not a list of cores", "Write [4, 5] or 4-7.")
    spans = [sorted(map(int, part.split("-"))) for part in text.split(",")]
    return sorted({core for span in spans for core in range(span[0], span[-1] + 1)})


def _shape(value: Any) -> tuple[int, ...]:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    words = re.split(r"[,xX*\u00d7\u3001\s]+", unicodedata.normalize("NFKC", text).strip("[]() "))
    if not all(word.isdecimal() and len(word) < 19 for word in words if word):
        raise Problem(f"'{text}' is not a shape", "Give every dimension as a whole number, such as [1, 3, 224, 224].")
    return tuple(int(word) for word in words if word)


def _dtype(value: Any) -> Any:
    return _DTYPE_ALIASES.get(str(value).lower(), value)


def _variable_names(env: dict[str, str]) -> dict[str, str]:
    for name in env:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise Problem(f"'{name}' is not a variable name", "Use letters, digits and '_'.")
    return env


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise Problem("must be a number")
    return value


Text = Annotated[str, BeforeValidator(as_text)]  # It is text even if YAML reads it as a number.
Many = Annotated[list[T], BeforeValidator(as_list)]
Count = Annotated[int, Field(ge=0), BeforeValidator(_not_boolean)]
Positive = Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)]
Seconds = Annotated[float, Field(gt=0, le=30 * 86400), BeforeValidator(duration_of), BeforeValidator(_not_boolean)]
Wait = Annotated[float, Field(ge=0, le=30 * 86400), BeforeValidator(duration_of), BeforeValidator(_not_boolean)]
Size = Annotated[int, BeforeValidator(_bytes, json_schema_input_type=str)]
Share = Annotated[float, Field(gt=0), BeforeValidator(_share)]
ShareOrZero = Annotated[float, Field(ge=0, le=1), BeforeValidator(_share)]
Cores = Annotated[list[int], BeforeValidator(_cores)]
Shape = Annotated[tuple[int, ...], BeforeValidator(_shape)]
Dtype = Annotated[str, one_of(*DTYPES), BeforeValidator(_dtype)]
Env = Annotated[dict[str, Text], AfterValidator(_variable_names)]
HostPath = Annotated[Path, BeforeValidator(host_path)]
ExistingPath = Annotated[HostPath, AfterValidator(must_exist)]
Globs = Annotated[list[Path], BeforeValidator(_expand_globs)]
