"""Typed sections of a YAML file, and their errors in the user's terms."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, PrivateAttr, ValidationError, model_validator
from pydantic_core import ErrorDetails

from orchestrator.errors import InputError, raise_all, suggest
from orchestrator.spec.document import Map, Place
from orchestrator.spec.fields import Problem

S = TypeVar("S", bound="Section")


class Section(BaseModel):
    """A mapping with known keys. A key with no value counts as absent."""

    model_config = ConfigDict(frozen=True, protected_namespaces=(), defer_build=True)
    _source: Map = PrivateAttr(default_factory=lambda: Map(Place("input")))

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if unknown := cls._unknown_keys(data):
            raise _UnknownKeys(unknown)
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def _unknown_keys(cls, data: dict[str, Any]) -> dict[str, str]:
        """Each with a suggestion."""
        if cls.model_config.get("extra") == "allow":
            return {}
        return {key: cls._fix_for(key) for key in data if key not in cls.model_fields}

    @classmethod
    def _fix_for(cls, key: str) -> str:
        if "options" in cls.model_fields and key in ("threads", "backend", "providers"):
            return "It is one of a runtime's options: put it under 'options:'."
        return suggest(key, cls.model_fields)

    @classmethod
    def parse(cls: type[S], source: Map, folder: Path) -> S:
        """Validate `source`, whose relative paths start from `folder`. Reports every problem at once."""
        # Unknown keys are set aside first, so that they do not hide the problems of the known ones.
        unknown = cls._unknown_keys(source)
        errors = _unknown_key_errors(unknown, source, ())
        try:
            known = {key: value for key, value in source.items() if key not in unknown}
            section = cls.model_validate(known, context={"folder": folder})
        except ValidationError as invalid:
            details = [detail for detail in invalid.errors() if not (unknown and detail["type"] == "missing")]
            errors += [error for detail in details for error in _explain(detail, source)]
        raise_all(errors)
        section._source = source
        return section

    def where(self, *path: str | int) -> Place:
        return self._source.where(*path)

    @contextmanager
    def blame(self, *path: str | int) -> Iterator[None]:
        """Give an `InputError` raised inside the file and line of this key."""
        try:
            yield
        except InputError as error:
            raise error.at(self.where(*path)) from error


class _UnknownKeys(ValueError):
    def __init__(self, fixes: dict[str, str]) -> None:
        self.fixes = fixes


def _unknown_key_errors(fixes: dict[str, str], source: Map, path: tuple[str | int, ...]) -> list[InputError]:
    return [InputError(f"{source.where(*path, key)}: unknown key '{key}'", fix) for key, fix in fixes.items()]


def _explain(detail: ErrorDetails, source: Map) -> list[InputError]:
    path = detail["loc"]
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, _UnknownKeys):
        return _unknown_key_errors(cause.fixes, source, path)
    key = next((step for step in reversed(path) if isinstance(step, str)), None)
    prefix = f"{source.where(*path)}: {key}" if key else str(source.where(*path))
    if isinstance(cause, Problem):
        return [cause.error.at(prefix)]
    if detail["type"] == "missing":
        return [InputError(f"{prefix} is missing", f"Add '{key}:' here.")]
    if detail["input"] is None:
        return [InputError(f"{prefix}: a value is empty", 'Give one, or remove it. Empty text is written "".')]
    wanted = detail["msg"].removeprefix("Input should be ").split(", unable to")[0]
    if detail["type"] in ("dict_type", "model_type"):
        wanted = "a mapping of 'key: value'"
    return [InputError(f"{prefix}: {str(detail['input'])[:60]!r} is not accepted", f"It must be {wanted}.")]
