"""Every link in the manual leads somewhere, and so does every page that the rest of the project names."""

import functools
import itertools
import re
from collections import Counter
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SOURCES = ["orchestrator", "device_agents", "inventory", "playbooks", "examples", "benchmarks", "tests/lab", ".ci"]


@functools.cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_of(page):
    """The names that GitHub gives to the page's headings."""
    seen = Counter()
    for opening, heading in itertools.pairwise(tokens_of(page)):
        if opening.type == "heading_open":
            name = re.sub(r"[^\w\- ]", "", "".join(part.content for part in heading.children).lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def links_of(page):
    """Other sites are left out, since the tests have no network."""
    parts = [part for token in tokens_of(page) for part in token.children or []]
    links = [part.attrs.get("href") or part.attrs.get("src") for part in parts]
    return [link for link in links if link and not link.startswith(("http://", "https://"))]


def target_of(link, page):
    path = link.partition("#")[0]
    return (page.parent / path).resolve() if path else page


def is_broken(link, page):
    target, anchor = target_of(link, page), link.partition("#")[2]
    return not target.exists() or (bool(anchor) and (target.suffix != ".md" or anchor not in anchors_of(target)))


def test_a_link_is_broken_if_its_file_or_its_heading_is_missing(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# Top\n## `orch run`, twice\n## Top\n```\n# comment\n[a](in-code.md)\n```\n"
        "[a](#orch-run-twice) [a](page.md#top-1) [a](#comment) ![a](gone.png)\n\n|A|\n|-|\n|[a](page.md#top-2)|\n"
    )
    assert [link for link in links_of(page) if is_broken(link, page)] == ["#comment", "gone.png", "page.md#top-2"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links_of(page) if is_broken(link, page)] == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {target_of(link, page) for link in links_of(page)}.intersection(PAGES).difference(reached)
    assert set(reached) == set(PAGES)


def test_every_page_that_the_source_names_exists():
    files = [file for folder in SOURCES for file in (ROOT / folder).rglob("*") if file.suffix != ".pyc"]
    named = [
        (link, str(file.relative_to(ROOT)))
        for file in [*files, ROOT / "Makefile", ROOT / "pyproject.toml"]
        if file.is_file()
        for link in re.findall(r"(?<![\w/])docs/[\w/-]+\.\w+(?:#[\w-]+)?", file.read_text("utf-8", "replace"))
    ]
    assert named
    assert [(link, file) for link, file in named if is_broken(link, ROOT / "README.md")] == []
