"""These functions show how two submissions' files differ."""

import difflib
import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from sandbox.files import File, Files

MOST_FILES = 50
MOST_BYTES = 300_000
MOST_LINES = 3_000  # difflib's time can grow with their square


@dataclass(frozen=True)
class Change:
    path: str
    kind: str
    diff: str  # empty if it can't be shown


def changes(old: Files, new: Files) -> tuple[list[Change], int]:
    """Return the changes to the first MOST_FILES files, and how many more files differ."""
    paths = _differing(old, new)
    shown = [_change(path, old.get(path), new.get(path)) for path in paths[:MOST_FILES]]
    return shown, len(paths) - len(shown)


def distance(old: Files, new: Files) -> int:
    """Count the new lines that the old files lack. A file that differs counts 1 at least."""
    total = 0
    for path in _differing(old, new):
        before, after = _lines(path, old.get(path)), _lines(path, new.get(path))
        if before is None or after is None:
            total += MOST_LINES
        else:
            total += max((Counter(after) - Counter(before)).total(), 1)
    return total


def _differing(old: Files, new: Files) -> list[str]:
    return [path for path in sorted({*old, *new}) if old.get(path) != new.get(path)]


def _change(path: str, old: File | None, new: File | None) -> Change:
    kind = "added" if old is None else "deleted" if new is None else "changed"
    before, after = _lines(path, old), _lines(path, new)
    if before is None or after is None:
        return Change(path, f"{kind}; too large to show, or not text", "")
    diff = list(difflib.unified_diff(before, after, lineterm=""))[2:]
    return Change(path, kind if diff else f"{kind}; only in mode or spacing", "\n".join(diff))


def _lines(path: str, file: File | None) -> list[str] | None:
    content = file.content if file else b""
    if len(content) > MOST_BYTES or b"\0" in content:
        return None
    text = content.decode(errors="replace")
    # JSON is often one long line. Spreading out more than can be shown would only take long.
    if path.endswith(".json") and sum(map(text.count, ",[{")) <= MOST_LINES:
        with suppress(ValueError, RecursionError):
            text = json.dumps(json.loads(text), indent=1)
    lines = text.splitlines()
    return lines if len(lines) <= MOST_LINES else None
