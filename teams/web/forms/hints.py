"""An arm's hints are one box of the launch form.

It has one to a line, unless it has a rule: a line of three dashes or more. Its longest rules then
part the hints, which may have several lines, and shorter rules among them.
"""

import re
from collections.abc import Sequence

_RULE = re.compile(r"^[ \t]*(-{3,})[ \t]*$", re.MULTILINE)


def read(text: str) -> list[str]:
    text = text.replace("\r\n", "\n")
    dashes = _longest_rule(text)
    parts = re.split(rf"(?m)^[ \t]*-{{{dashes}}}[ \t]*$" if dashes else "\n", text)
    return [part for part in parts if part.strip()]


def typed(hints: Sequence[str]) -> str:
    text = "\n".join(hints)
    if read(text) == list(hints):
        return text
    rule = "-" * max(_longest_rule(text) + 1, 3)
    return "\n".join(f"{hint}\n{rule}" for hint in hints)


def _longest_rule(text: str) -> int:
    return max(map(len, _RULE.findall(text)), default=0)
