"""The files that a user's Python script depends on, so that the cache notices a change to any of them."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from pathlib import Path

from orchestrator.errors import InputError


def script_files(script: Path) -> list[Path]:
    """The script, the modules beside it that it imports, and the files and folders whose paths they spell out."""
    found = {script: None}
    sources = [script]
    for source in sources:
        for path, imported in _mentions(source, script.parent, strict=source == script):
            files = sorted(path.rglob("*.py" if imported else "*")) if os.path.isdir(path) else [path]
            new = [file for file in files if file not in found and os.path.isfile(file) and file.suffix != ".pyc"]
            found |= dict.fromkeys(new)
            sources += new if imported else []
    return list(found)


def _mentions(source: Path, folder: Path, *, strict: bool) -> Iterator[tuple[Path, bool]]:
    """Paths that may exist, and whether each would be imported."""
    try:
        tree = ast.parse(source.read_bytes(), str(source))
    except (SyntaxError, ValueError) as error:
        if strict:
            raise InputError(f"{source} is not valid Python: {error}", "Correct it.") from error
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module or ""]
            for top in filter(None, (module.partition(".")[0] for module in modules)):
                yield from [(folder / f"{top}.py", True), (folder / top, True)]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and "\0" not in node.value:
            path = Path(os.path.normpath(folder / os.path.expanduser(node.value)))
            if os.path.isfile(path) or folder in path.parents:  # "/" and ".." are not the script's data
                yield path, False
