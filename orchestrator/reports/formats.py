"""The formats of `orch report`."""

from __future__ import annotations

from pathlib import Path

from orchestrator.errors import InputError, suggest
from orchestrator.reports import html
from orchestrator.reports.files import csv, junit, markdown

RENDERERS = {"html": html.render, "csv": csv.render, "junit": junit.render, "md": markdown.render}
_BY_EXTENSION = {".csv": "csv", ".xml": "junit", ".md": "md", ".markdown": "md"}


def choose_format(named: str | None, output: Path | None) -> str:
    """The one named, else the one that the file's extension implies, else HTML."""
    if named is None:
        return _BY_EXTENSION.get(output.suffix.lower(), "html") if output else "html"
    if named.lower() not in RENDERERS:
        raise InputError(f"there is no report format '{named}'", suggest(named, RENDERERS))
    return named.lower()
