"""`orchestrator.plugin` is a promise. `surface.txt` pins it, and a line may be added there but never changed."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

from orchestrator import plugin
from orchestrator.plugin import engine, program, worker

ROOT = Path(__file__).parents[2]
PINNED = Path(__file__).with_name("surface.txt").read_text().splitlines()
MODULES = [plugin, program, engine, worker]


def documented():
    """A line for each name and member in the manual's reference, with the arguments that it may be called with."""
    reference = (ROOT / "docs/reference/plugin-api.md").read_text(encoding="utf-8")
    for module, table in re.findall(r"## `(\S+)`(.*?)(?=##|\Z)", reference, re.DOTALL):
        for entry in re.findall(r"`(.+?)`", "".join(re.findall(r"^\|.*?\|(.*)", table, re.MULTILINE))):
            if not entry.startswith("."):
                owner = entry.partition("(")[0]
            yield f"{module}:{owner}{entry}" if entry.startswith(".") else f"{module}:{entry}"


def members_of(kind):
    """Those that a class only declares, or sets on its instances, count too."""
    annotated = [name for base in kind.__mro__ for name in inspect.get_annotations(base)]
    return {*dir(kind), *annotated, *re.findall(r"self\.(\w+)(?:: .+)? = ", inspect.getsource(kind))}


def test_the_pinned_names_are_all_that_is_exported_and_all_that_is_documented():
    exported = {f"{module.__name__}:{name}" for module in MODULES for name in module.__all__}
    assert {re.match(r"[\w.]+:\w+", line)[0] for line in PINNED} == exported
    assert sorted(documented()) == sorted(PINNED)


@pytest.mark.parametrize("line", PINNED, ids=lambda line: line.partition(":")[2].partition("(")[0])
def test_a_pinned_name_still_works_as_it_did(line):
    name, member, arguments = re.fullmatch(r"([\w.]+:\w+)(?:\.(\w+))?(?:\((.*)\))?", line).groups()
    found = resolve_name(name)
    assert not member or member in members_of(found)
    if arguments is not None:
        positional, _, keywords = (re.findall(r"\w+", part) for part in arguments.partition("*"))
        positional = ["self", *positional] if member else positional
        signature = inspect.signature(getattr(found, member) if member else found)
        assert list(signature.parameters)[: len(positional)] == positional
        signature.bind(*positional, **dict.fromkeys(keywords))


def test_a_subclass_need_write_no_more_methods_than_before():
    assert plugin.Runtime.__abstractmethods__ == {"bind"}
    assert engine.Engine.__abstractmethods__ == {"versions", "load", "feed", "run", "save_outputs"}


def test_the_example_imports_nothing_else_of_orch():
    nodes = [node for file in (ROOT / "examples").rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    of_orch = {name for name in imported if name.startswith(("orchestrator", "device_agents"))}
    assert of_orch == {"orchestrator.plugin", "orchestrator.plugin.engine"}


def test_importing_it_loads_no_backend_and_no_heavy_library():
    """A record imports it. If it loaded the records in turn, that one would be found half made."""
    code = "import sys, orchestrator.plugin; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"orchestrator.backends", "numpy", "scipy", "paramiko"}
