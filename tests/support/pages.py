"""Tests match a page's HTML as if it were written on one line, however its template is laid out."""

import re

_VERBATIM = re.compile(r"(<pre\b.*?</pre>|(?<=>)[^<]*</textarea>)", re.DOTALL)
_LAYOUT = re.compile(r"(<\w[^<>]*?) ?> ?| (?=</)")


def unwrapped(html):
    """Each run of whitespace becomes one space, and none is left just inside an element."""
    parts = _VERBATIM.split(html)
    for index in range(0, len(parts), 2):
        spaced = re.sub(r"[ \n]+", " ", parts[index])
        parts[index] = _LAYOUT.sub(lambda found: f"{found[1]}>" if found[1] else "", spaced)
    return "".join(parts)
