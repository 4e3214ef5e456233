"""The code that a worker is made of. The host cannot import it, since it lacks the vendor's packages."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from orchestrator.host.python_source import parse_python


def packages_of(module: str) -> list[Path]:
    """The folders of the packages that a worker may import from: its own, and orch."""
    specs = map(find_spec, dict.fromkeys([module.partition(".")[0], "orchestrator"]))
    return [Path(spec.origin).parent for spec in specs if spec and spec.origin]


@cache
def worker_files(module: str) -> list[Path]:
    """The module's file and all that it imports from those packages, so that an edit to any of them builds again."""
    parents = {folder.name: folder.parent for folder in packages_of(module)}
    files: list[Path] = []
    names = [module]
    for name in names:
        parent = parents.get(name.partition(".")[0])
        file = parent and parent.joinpath(*name.split(".")).with_suffix(".py")
        if file and file.is_file() and file not in files:
            files.append(file)
            names += imports_of(file, name.rpartition(".")[0])
    return files


def imports_of(file: Path, package: str) -> Iterator[str]:
    """The names that may be modules. In `from a import b`, either one may be."""
    for node in ast.walk(parse_python(file.read_bytes(), file.name)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield from [source, *(f"{source}.{alias.name}" for alias in node.names)]
