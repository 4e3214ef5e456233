"""The files that a user's Python script depends on, so that the cache notices a change to any of them."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from pathlib import Path

from orchestrator.errors import InputError
from orchestrator.host.python_source import parse_python


def script_files(script: Path, arguments: object = None) -> list[Path]:
    """The script, the modules beside it that it imports, and the files and folders that they or `arguments` name."""
    found = {script: None}
    sources = [script]
    for source in sources:
        for path, imported in _mentions(source, script.parent, strict=source == script):
            new = [file for file in _files(path, "*.py" if imported else "*") if file not in found]
            found |= dict.fromkeys(new)
            sources += new if imported else []
    for path in _named_paths(arguments, script.parent):
        found |= dict.fromkeys(_files(path, "*"))
    return list(found)


def _files(path: Path, pattern: str) -> list[Path]:
    files = sorted(path.rglob(pattern)) if os.path.isdir(path) else [path]
    return [file for file in files if os.path.isfile(file) and file.suffix != ".pyc"]


def _named_paths(value: object, folder: Path) -> Iterator[Path]:
    """Among a string, or the strings in nested lists and mappings."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _named_paths(item, folder)
    elif isinstance(value, str) and "\0" not in value:
        path = Path(os.path.normpath(folder / os.path.expanduser(value)))
        if os.path.isfile(path) or folder in path.parents:  # "/" and ".." are not the script's data.
            yield path


def _mentions(source: Path, folder: Path, *, strict: bool) -> Iterator[tuple[Path, bool]]:
    """Paths that may exist, and whether each would be imported."""
    try:
        tree = parse_python(source.read_bytes(), str(source))
    except (SyntaxError, ValueError) as error:
        if strict:
            raise InputError(f"{source} is not valid Python: {error}", "Correct it.") from error
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module or ""]
            for top in filter(None, (module.partition(".")[0] for module in modules)):
                yield from [(folder / f"{top}.py", True), (folder / top, True)]
        elif isinstance(node, ast.Constant):
            yield from ((path, False) for path in _named_paths(node.value, folder))
