"""These functions write to a terminal. They import nothing slow, so any command may load them."""

import sys
from collections.abc import Sequence
from contextlib import suppress


def say(message: str) -> None:
    """Progress and warnings go to stderr. A closed terminal must not stop the work."""
    with suppress(OSError):
        print(message, file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Make one line of other people's text, with spaces where it could drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def printable_lines(text: str) -> str:
    """Keep the lines and tabs of a candidate's output, and mark its other control characters."""
    return "".join(c if c.isprintable() or c in "\n\t" else "\ufffd" for c in text)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
