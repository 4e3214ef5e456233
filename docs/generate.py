"""Rewrites the reference tables in docs/ from the code: `make docs`.

A table stands between one of these and `<!-- end -->`: `<!-- keys: MODULE.CLASS -->`, `<!-- step: NAME -->`,
`<!-- runtime: NAME -->`, `<!-- toolchains -->` or `<!-- commands -->`.
"""

import json
import os
import pkgutil
import re
from pathlib import Path

import typer

from orchestrator import registry
from orchestrator.cli.main import app

DOCS = Path(__file__).parent
BLOCK = re.compile(
    r"(<!-- (?P<kind>keys|step|runtime|toolchains|commands)(: (?P<name>\S+))? -->\n).*?(?=<!-- end -->)", re.DOTALL
)


def table(headers: list[str], rows: list[list[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def keys(section: type) -> str:
    rows = []
    for name, field in section.model_fields.items():
        default = field.default
        if field.is_required():
            note = " Required."
        elif isinstance(default, int | float | str | list) and default not in ([], ""):
            note = f" Default: `{default if isinstance(default, str) else json.dumps(default)}`."
        else:
            note = ""
        rows.append([f"`{name}`", field.description + note])
    return table(["Key", "Meaning"], rows)


def commands(group: object = None, prefix: str = "orch") -> str:
    pages = []
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            pages.append(commands(command, f"{prefix} {name}"))
            continue
        rows = [
            [f"`{', '.join(one.opts) if one.opts[0][0] == '-' else one.name.upper()}`", one.help or ""]
            for one in command.params
        ]
        text = re.sub(r"Example: (.*)", r"Example: `\1`", command.help)
        pages.append(f"## `{prefix} {name}`\n{text}\n\n{table(['Argument', 'Meaning'], rows)}")
    return "\n".join(pages)


def toolchains() -> str:
    rows = []
    for one in registry.toolchains().values():
        tools = [tool for step in registry.steps().values() if (tool := step.tool).toolchain == one.name]
        tools += [
            tool for kind in registry.formats().values() for tool in kind.references if tool.toolchain == one.name
        ]
        main = {package for tool in tools for package in tool.packages}
        pins = [pin.partition(";")[0].split("==") for pin in one.requirements]
        pinned = ", ".join(f"{name} {version}" for name, version in pins if name in main)
        hosts = ", ".join(one.hosts) or "Any"
        rows.append(
            [f"`{one.name}`", one.purpose, one.python, pinned or "Not published: name your own", hosts, one.size]
        )
    return table(["Name", "For", "Python", "Pinned to", "Hosts", "Size"], rows)


TABLES = {
    "keys": lambda name: keys(pkgutil.resolve_name(name)),
    "step": lambda name: keys(registry.steps()[name].options_type),
    "runtime": lambda name: keys(registry.runtime(name).options_type),
    "toolchains": lambda _: toolchains(),
    "commands": lambda _: commands(),
}


def linked(text: str, page: Path) -> str:
    """A description in the code links to a page by its name alone, since it cannot know which page will show it."""

    def path_to(name: re.Match[str]) -> str:
        [target] = DOCS.rglob(name[0])
        return os.path.relpath(target, page.parent)

    return re.sub(r"(?<=\]\()[\w-]+\.md", path_to, text)


def regenerated(page: Path) -> str:
    return BLOCK.sub(
        lambda match: match[1] + linked(TABLES[match["kind"]](match["name"]), page), page.read_text(encoding="utf-8")
    )


if __name__ == "__main__":
    for page in DOCS.rglob("*.md"):
        page.write_text(regenerated(page), encoding="utf-8")
