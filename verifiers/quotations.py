"""This module finds where a scorer's feedback repeats what a run wrote, as exceptions often do."""

import os
import re
from collections.abc import Iterator

from sandbox.files import Files

MASK = "[withheld]"
SHORTEST = 8  # characters; shorter stretches also match by chance
MOST_COMPARED = 2 * 10**10  # the feedback's length times the output's, which takes some seconds
_IN_QUOTES = re.compile(r"""(?=(['"`])(.{1,7}?)\1)""")


def masked(feedback: str, output: Files) -> str:
    """Mask each stretch of the feedback that occurs in the output's files or in their names."""
    written = b"\0".join(os.fsencode(path) + b"\0" + file.content for path, file in output.items())
    if len(feedback) * len(written) > MOST_COMPARED:
        return MASK
    repeated = {
        place
        for start, end in _stretches(feedback)
        if feedback[start:end].encode() in written
        for place in range(start, end)
    }
    # Feedback holds no null character, so one can stand for each that is masked.
    marked = "".join("\0" if at in repeated else letter for at, letter in enumerate(feedback))
    return re.sub("\0+", MASK, marked)


def _stretches(feedback: str) -> Iterator[tuple[int, int]]:
    yield from ((start, start + SHORTEST) for start in range(len(feedback) - SHORTEST + 1))
    yield from (match.span(2) for match in _IN_QUOTES.finditer(feedback))
