import re
from pathlib import Path

import pytest

from docs.generate import regenerated
from orchestrator.results.types import Result

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_current_and_its_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert regenerated(page) == text, "run `make docs`"
    assert [link for link in re.findall(r"\]\((?!http)([^)#]+)", text) if not (page.parent / link).exists()] == []


def test_every_result_field_is_documented():
    page = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    assert [name for name in Result.model_fields if f"`{name}`" not in page] == []
