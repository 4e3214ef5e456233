import re
import shlex
from pathlib import Path

import pytest
import typer

from docs.generate import regenerated
from orchestrator import registry
from orchestrator.cli.main import app
from orchestrator.results.types import Result
from orchestrator.spec.document import load_yaml
from orchestrator.spec.inventory import load_inventory
from orchestrator.spec.playbook import load_playbook
from orchestrator.sweep.planning.jobs import JobReader

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_generated_tables_are_current(page):
    assert regenerated(page) == page.read_text(encoding="utf-8"), "run `make docs`"


def test_every_result_field_is_documented():
    page = (ROOT / "docs/reference/results.md").read_text(encoding="utf-8")
    assert [name for name in Result.model_fields if f"`{name}`" not in page] == []


def blocks(language):
    return [
        pytest.param(block, id=f"{page.stem}-{index}")
        for page in PAGES
        for index, block in enumerate(re.findall(f"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    ]


@pytest.mark.parametrize("block", blocks("yaml"))
def test_a_yaml_example_loads(project, monkeypatch, block):
    """It is only read, and the files that it names are taken on trust."""
    monkeypatch.setattr("os.path.exists", lambda _: True)
    monkeypatch.setattr("os.path.isdir", lambda _: True)
    monkeypatch.setattr("glob.has_magic", lambda _: False)
    path = project.write("example.yaml", block)
    document = load_yaml(path)
    if document.keys() & {"distributed", "on"}:  # Dask's settings and a CI workflow need only be YAML
        return
    if document.keys() & {"devices", "kits", "toolchains"}:
        load_inventory(project.write(path.name, {"devices": {"here": "local://"}, **document}))
        return
    playbook = load_playbook(path if "jobs" in document else project.write(path.name, {"jobs": {"part": document}}))
    reader = JobReader(playbook)
    for cell in playbook.cells:
        if cell.spec.runtime:  # otherwise it is guessed from the model's content
            reader._options(cell, reader._runtime(cell))


def commands_of(group):
    for command in group.commands.values():
        yield from commands_of(command) if hasattr(command, "commands") else [command]


def parse(line):
    """Checks an `orch` command line without running it, and returns its command."""
    words, command = shlex.split(re.split(r" [>|&]", line)[0], comments=True)[1:], typer.main.get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("orch", words)
    return command


@pytest.mark.parametrize("command", list(commands_of(typer.main.get_command(app))), ids=lambda command: command.name)
def test_a_commands_help_has_an_example_of_it(command):
    assert {parse(line).name for line in re.findall("Example: (.*)", command.help)} == {command.name}


@pytest.mark.slow
def test_every_command_line_in_the_manual_parses():
    text = "".join(block.values[0] for block in blocks("sh")).replace("\\\n", " ")
    assert [parse(line) for line in re.findall(r"^orch \w.*", text, re.MULTILINE)]


def test_every_runtime_and_step_of_the_backends_is_in_the_manual():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert [name for name in [*registry.runtime_names(), *registry.steps()] if f"`{name}`" not in text] == []
