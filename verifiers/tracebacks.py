"""This module reads the kind and the place of a failure from output that can't be trusted.

A candidate can print any traceback that it likes. So nothing is copied from it: the kind is one of
a fixed list, and the place is a line that exists in a file which the agent already has.
"""

import builtins
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

EXCEPTIONS = frozenset(
    name
    for name, value in vars(builtins).items()
    if isinstance(value, type) and issubclass(value, BaseException) and name[0].isupper()
) | {"JSONDecodeError", "LinAlgError", "AxisError", "CalledProcessError", "OutOfMemoryError"}

# Python and Coq write a place like this. The innermost comes last.
_FRAME = re.compile(r'File "([^"\n]{1,1024})", line ([0-9]{1,9})\b')
# Compilers, bash and most runtimes write a place like this. The cause comes first.
_MENTION = re.compile(r"(?<![^\s(])([^\s:(]{1,1024}):(?: line )?([0-9]{1,9})\b")
# An imported task's grader works on a copy, in a folder of its own.
_WORKSPACE = re.compile(r"^(/workspace/tmp\w+/solution/|/workspace/|\./)")
_AFTER_THE_FRAMES = re.compile(r"\n(\S[\w.]*)")


@dataclass(frozen=True)
class Trace:
    """A trace names a failure's exception and place. What the output doesn't show is empty."""

    exception: str = ""
    path: str = ""
    line: int = 0

    def __str__(self) -> str:
        place = f"at {self.path}, line {self.line}" if self.path else ""
        return f"{self.exception} {place}".strip()


def trace(printed: str, count_lines: Callable[[str], int], handed_in: Collection[str]) -> Trace:
    """Find the exception and the line of a failure, preferring a file that was handed in.

    `count_lines` must return 0 for a path that the agent lacks.
    """
    frames = list(_FRAME.finditer(printed))
    places = [
        (path, int(found[2]), found)
        for found in (*reversed(frames), *_MENTION.finditer(printed))
        if 1 <= int(found[2]) <= count_lines(path := _WORKSPACE.sub("", found[1]))
    ]
    if not places:
        return Trace(_exception_after(frames[0]) if frames else "")
    path, line, found = min(places, key=lambda place: place[0] not in handed_in)
    return Trace(_exception_after(found) if found.re is _FRAME else "", path, line)


def _exception_after(frame: re.Match[str]) -> str:
    name = _AFTER_THE_FRAMES.search(frame.string, frame.end())
    kind = name[1].rpartition(".")[2] if name else ""
    kind = kind.removeprefix("_Array")  # NumPy's own MemoryError
    return kind if kind in EXCEPTIONS else ""
