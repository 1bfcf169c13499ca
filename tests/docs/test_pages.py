"""The manual's links, options and quoted messages are the product's."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from commands import BIN

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def sources():
    """With C++'s adjacent strings joined."""
    files = [
        file for folder in ["app", "data", "modules", "scripts/lib"] for file in (ROOT / folder).rglob("*.*")
    ]
    text = "".join(file.read_text() for file in [*files, ROOT / "third_party/dependencies.cmake"])
    return re.sub(r'"\s*\n\s*"', "", text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", prose):
        headings = re.findall(r"^#+ (.*)", (page.parent / path if path else page).read_text(), re.MULTILINE)
        assert anchor in ["", *(re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings)]
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()


def test_the_page_of_options_is_current():
    fresh = subprocess.check_output([sys.executable, ROOT / "scripts/options_page.py", BIN], text=True)
    assert fresh == (ROOT / "docs/options.md").read_text(), "see docs/development.md to rewrite it"


def test_troubleshooting_quotes_real_messages():
    rows = re.findall(r"^\| ([^|]*) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.MULTILINE)
    quoted = [words for row in rows for words in re.findall("`(.*?)`", row)]
    text = sources()
    assert len(quoted) > 30
    assert [words for words in quoted if words not in text] == []
