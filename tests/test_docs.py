"""The manual's links and paths lead somewhere, and it lists every event of a webhook."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from teams.models import LogKind

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = sorted(ROOT.glob("docs/*.md"))
MANUAL = [README, ROOT / "CHANGELOG.md", *PAGES]
SOURCE_PATH = re.compile(
    r"(?<![\w./-])"
    r"(?:benchmarks|bin|forum|inputs|llm|pat|pat_web|sandbox|static|teams|templates|tests|verifiers)"
    r"/[\w./*-]*"
)


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    """The file and the anchor of each relative link and image."""
    for block in tokens(page):
        for token in block.children or []:
            if address := token.attrGet("href") or token.attrGet("src"):
                url = urlsplit(address)
                if not url.scheme:
                    file = (page.parent / unquote(url.path)).resolve() if url.path else page
                    yield file, unquote(url.fragment)


def anchors(page):
    """As GitHub makes them from headings."""
    found = tokens(page)
    headings = [found[at + 1] for at, token in enumerate(found) if token.type == "heading_open"]
    texts = ("".join(part.content for part in heading.children) for heading in headings)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES} <= {file for file, _ in links(README)}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_path_of_a_source_file_or_a_test_exists(page):
    paths = {path.rstrip("./") for path in SOURCE_PATH.findall(page.read_text(encoding="utf-8"))}
    assert sorted(path for path in paths if not any(ROOT.glob(path))) == []


def test_the_manual_lists_exactly_the_events_that_a_webhook_is_sent():
    page = (ROOT / "docs/long-runs.md").read_text(encoding="utf-8")
    section = page.partition("\n## Webhook\n")[2].partition("\n## ")[0]
    rows = section.partition("|---")[2]
    assert sorted(re.findall(r"^\| `(\w+)` \|", rows, re.MULTILINE)) == sorted(LogKind.values)
