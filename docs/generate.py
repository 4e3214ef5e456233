"""Rewrites the manual's generated parts from the code: `make docs`.

Each part stands between `<!-- KIND -->` or `<!-- KIND: NAME -->` and `<!-- end -->`. `PARTS` lists the kinds.
"""

import inspect
import json
import os
import pkgutil
import re
import typing
from collections import Counter
from pathlib import Path

import typer

import orchestrator
from orchestrator import registry
from orchestrator.cli.main import app
from orchestrator.results.types import Record, Result
from orchestrator.spec.steps import Calibrated

DOCS = Path(__file__).parent
SHARED_BY = 3  # A flag that this many commands take, with the same meaning, is explained only once.


def table(headers: list[str], rows: list) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def quoted(names) -> str:
    return ", ".join(f"`{name}`" for name in names)


def key_rows(section: type) -> list[tuple[str, str]]:
    rows = []
    for name, field in section.model_fields.items():
        default = field.default
        if field.is_required():
            note = " Required."
        elif isinstance(default, int | float | str | list) and default not in ([], ""):
            note = f" Default: `{default if isinstance(default, str) else json.dumps(default)}`."
        else:
            note = ""
        rows.append((f"`{name}`", field.description + note))
    return rows


def keys(section: type) -> str:
    return table(["Key", "Meaning"], key_rows(section))


def step(name: str) -> str:
    """A step's own keys. Those that steps share are on the playbook's page."""
    options = registry.steps()[name].options_type
    own = table(["Key", "Meaning"], [row for row in key_rows(options) if row not in key_rows(Calibrated)])
    if issubclass(options, Calibrated):
        return own + "\nThe step also takes the [keys for calibration](playbook.md#keys-that-steps-share).\n"
    return own


def commands_of(group, prefix: str = "orch"):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_of(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


def argument_row(argument) -> tuple[str, str]:
    spelling = ", ".join(argument.opts) if argument.opts[0].startswith("-") else argument.name.upper()
    return f"`{spelling}`", argument.help or ""


def shared_flags(every_command) -> list[tuple[str, str]]:
    """Where a flag has several meanings, only its commonest one is shared."""
    uses = Counter(argument_row(one) for command in every_command for one in command.params)
    meanings = {}
    for (spelling, meaning), count in uses.most_common():
        if count >= SHARED_BY and spelling.startswith("`-"):
            meanings.setdefault(spelling, meaning)
    return sorted(meanings.items())


def commands() -> str:
    found = dict(commands_of(typer.main.get_command(app)))
    shared = shared_flags(found.values())
    sections = [f"## Shared flags\n\n{table(['Flag', 'Meaning'], shared)}"]
    for name, command in found.items():
        summary, *examples = re.split(r"\s*Example: ", command.help.strip())
        parts = [f"## `{name}`\n", f"{summary}\n", "\n".join(["```sh", *examples, "```\n"])]
        if own := [row for row in map(argument_row, command.params) if row not in shared]:
            parts.append(table(["Argument", "Meaning"], own))
        if others := [one.opts[0] for one in command.params if argument_row(one) in shared]:
            parts.append(f"It {'also ' if own else ''}takes {quoted(others)}.\n")
        sections.append("\n".join(parts))
    return "\n".join(sections)


def functions() -> str:
    """The signatures leave out the types, and the defaults of keywords, to stay readable."""
    rows = []
    for name in orchestrator.__all__:
        if inspect.isfunction(function := getattr(orchestrator, name)):
            bare = [
                one.replace(annotation=one.empty, default=one.empty if one.kind is one.KEYWORD_ONLY else one.default)
                for one in inspect.signature(function).parameters.values()
            ]
            rows.append([f"`{name}{inspect.Signature(bare)}`", " ".join(inspect.getdoc(function).split())])
    return table(["Function", "What it does"], rows)


def records_in(annotation) -> list[type]:
    if inner := typing.get_args(annotation):
        return [record for one in inner for record in records_in(one)]
    return [annotation] if inspect.isclass(annotation) and issubclass(annotation, Record) else []


def records() -> str:
    """The fields of each record inside a result, listed at the first place where that kind of record appears."""
    rows, places = [], {Result: ""}
    waiting = [Result]
    for record in waiting:
        record.model_rebuild()
        fields = {name: field for name, field in record.model_fields.items() if not field.exclude}
        if places[record]:
            rows.append([f"`{places[record]}`", ", ".join([*fields, *record.model_computed_fields])])
        for name, field in fields.items():
            for inner in records_in(field.annotation):
                if inner not in places:
                    places[inner] = f"{places[record]}.{name}".lstrip(".")
                    waiting.append(inner)
    return table(["Record", "Its fields"], sorted(rows, key=lambda row: row[0].strip("`")))


def accelerators() -> str:
    rows = []
    for one in registry.accelerators().values():
        needs = ["root"] * one.needs_root + ["an int8 model"] * one.int8_only
        for version in dict.fromkeys(one.driver_versions.values()):
            chips = [chip for chip, wanted in one.driver_versions.items() if wanted == version]
            needs.append(f"driver {version}" + ("" if set(chips) == set(one.chips) else f" on {', '.join(chips)}"))
        rows.append([f"`{one.name}`", ", ".join(one.chips), ", ".join(one.platforms), "; ".join(needs)])
    return table(["Name", "Chips", "OS and ABI", "Needs"], rows)


def environments() -> str:
    rows = []
    for name, packages in registry.device_packages().items():
        sizes = ", ".join(f"`{platform}` ({size} MB)" for platform, size in packages.platforms.items())
        rows.append([f"`{name}`", packages.wheels[0].replace("==", " "), sizes])
    return table(["Runtime", "Pinned to", "Platforms, and the size on a device"], rows)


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


PARTS = {
    "keys": lambda name: keys(pkgutil.resolve_name(name)),
    "step": step,
    "runtime": lambda name: keys(registry.runtime(name).options_type),
    "commands": lambda _: commands(),
    "functions": lambda _: functions(),
    "records": lambda _: records(),
    "accelerators": lambda _: accelerators(),
    "environments": lambda _: environments(),
    "toolchains": lambda _: toolchains(),
}
PART = re.compile(rf"(<!-- (?P<kind>{'|'.join(PARTS)})(: (?P<name>\S+))? -->\n).*?(?=<!-- end -->)", re.DOTALL)


def linked(text: str, page: Path) -> str:
    """A description in the code links to a page by its name alone, since it cannot know which page will show it."""

    def path_to(name: re.Match[str]) -> str:
        [target] = DOCS.rglob(name[0])
        return os.path.relpath(target, page.parent)

    return re.sub(r"(?<=\]\()[\w-]+\.md", path_to, text)


def regenerated(page: Path) -> str:
    return PART.sub(
        lambda match: match[1] + linked(PARTS[match["kind"]](match["name"]), page), page.read_text(encoding="utf-8")
    )


if __name__ == "__main__":
    for page in DOCS.rglob("*.md"):
        page.write_text(regenerated(page), encoding="utf-8")
