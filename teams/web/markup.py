"""These functions render untrusted Markdown and code. They let no raw HTML or image through."""

import re
from functools import lru_cache

import nh3
import pygments
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name

MAX_HIGHLIGHTED = 20_000  # characters; some lexers are slow on long hostile text

_LEXERS = {
    name: lexer
    for lexer, names in {
        "python": "python py python3",
        "bash": "bash sh shell",
        "json": "json",
        "toml": "toml",
        "diff": "diff patch",
        "cpp": "c h cc cpp cu cuda",
        "rust": "rust rs",
    }.items()
    for name in names.split()
}
_TAGS = "a blockquote br code em h1 h2 h3 h4 h5 h6 hr li ol p pre s span strong ul"
_TABLE_TAGS = "table tbody td th thead tr"


_MARKS = re.compile(r"^```\w*|^#+ |\*\*|`", re.MULTILINE)


def markdown(text: str) -> SafeString:
    html = _cleaner.clean(_parser.render(text))
    return format_html('<div class="prose" hx-disable>{}</div>', mark_safe(html))


def unmarked(text: str) -> str:
    """Strip Markdown's marks for an excerpt. The result is plain text, and not safe HTML."""
    return _MARKS.sub("", text)


def code(text: str, language: str = "") -> SafeString:
    """`language` is a name or a file's extension. An unknown one gives plain text."""
    html = mark_safe(_highlighted(text, language))
    return format_html('<pre class="code" tabindex="0" hx-disable><code>{}</code></pre>', html)


def _highlighted(text: str, language: str, _attributes: str = "") -> str:
    name = _LEXERS.get(language.lower())
    if name is None or len(text) > MAX_HIGHLIGHTED:
        return escape(text)
    return pygments.highlight(text, _lexer(name), HtmlFormatter(nowrap=True, classprefix="t-"))


@lru_cache
def _lexer(name: str) -> Lexer:
    return get_lexer_by_name(name, stripnl=False)


def _outward_links_only(_tag: str, attribute: str, value: str) -> str | None:
    inward = attribute == "href" and not value.lower().startswith(("http://", "https://"))
    return None if inward else value


_parser = MarkdownIt("js-default", {"highlight": _highlighted, "maxNesting": 20}).disable("image")
_cleaner = nh3.Cleaner(
    tags={*_TAGS.split(), *_TABLE_TAGS.split()},
    attributes={"a": {"href"}, "span": {"class"}, "ol": {"start"}},
    # What scrolls has to be in reach of the keyboard.
    set_tag_attribute_values={tag: {"tabindex": "0"} for tag in ("pre", "table")},
    attribute_filter=_outward_links_only,
    link_rel="nofollow noopener noreferrer",
)
