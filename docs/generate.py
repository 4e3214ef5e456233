"""Rewrites the reference tables in docs/ from the code: `make docs`.

A table stands between `<!-- keys: MODULE.CLASS -->` or `<!-- commands -->`, and `<!-- end -->`.
"""

import json
import pkgutil
import re
from pathlib import Path

import typer

from orchestrator.cli.main import app

BLOCK = re.compile(r"(<!-- (keys: (?P<section>\S+)|commands) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(headers: list[str], rows: list[list[str]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def keys(section: str) -> str:
    rows = []
    for name, field in pkgutil.resolve_name(section).model_fields.items():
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


def regenerated(page: Path) -> str:
    def fill(match: re.Match[str]) -> str:
        return match[1] + (keys(match["section"]) if match["section"] else commands()) + match[4]

    return BLOCK.sub(fill, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        page.write_text(regenerated(page), encoding="utf-8")
