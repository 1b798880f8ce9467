"""This module decides whether a starter prints its result, and compares a solution's output."""

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from itertools import zip_longest

from inputs.faults import shown

# A rounded time can be the same in every run of the starter, and no faster solution prints it.
_A_TIME = re.compile(
    r"\d *([nuµm]?s|secs?|(milli|micro|nano)?seconds?|\w*/s(ec)?)\b"
    r"|(?<![a-z])(elapsed|took|duration|seconds|(run|wall|cpu)?time)(?![a-z])[^\n\d]{0,20}\d",
    re.IGNORECASE,
)
_WORD = re.compile(r"[^\W\d]\w*")
_NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?")
_SEPARATOR = re.compile(r"(?<=\d)[_,](?=\d{3}(?!\d))")
_POWER_OF_TEN = re.compile(r"\b(?:10 ?\*\* ?|1e)(\d\d?)\b")
_COMMENT_OR_ESCAPE = re.compile(r"(?<!\S)(#|//) .*|\\[nrt]")
_CONSTANT = re.compile(r"\b(\w+)(?: *(?::[ \w]*)?= *| +)(\d+(?:\.\d+)?)[ ;]*$", re.MULTILINE)
_PRINTING = re.compile(r"print|echo|puts|cout|write|log", re.IGNORECASE)
_COMPARISON = re.compile(r"assert|expect|[=!]=", re.IGNORECASE)


class Unfit(StrEnum):
    """For these reasons, the starter's output can't show whether a solution did the work."""

    EMPTY = "its starter prints nothing"
    UNSTABLE = "what its starter prints differs from run to run"
    TIME = "its starter seems to print a time"
    FIXED = "its starter prints only text that is in its source"


def unfit(output: str, seconds: Sequence[float], source: str) -> Unfit | None:
    """Return why a stable output is unfit, given its run times and code. A doubtful one passes."""
    decimals = (number for number in _NUMBER.findall(output) if "." in number)
    if _A_TIME.search(output) or any(_is_a_duration(number, seconds) for number in decimals):
        return Unfit.TIME
    code = _Code(source)
    computed: list[str] = []
    for line in filter(None, dict.fromkeys(map(str.strip, output.splitlines()))):
        if not code.spells_out(line):
            if computed or not _is_a_duration(line, seconds):
                return None
            computed.append(line)
    return Unfit.TIME if computed else Unfit.FIXED


def first_difference(solution: str, starter: str) -> str:
    """Describe the first line in which two outputs differ. They must differ somewhere."""
    pairs = enumerate(zip_longest(solution.split("\n"), starter.split("\n")), 1)
    number, pair = next((number, pair) for number, pair in pairs if pair[0] != pair[1])
    ours, theirs = ("missing" if line is None else shown(line) for line in pair)
    return f"Line {number:,} is {ours}, and the starter's is {theirs}."


class _Code:
    def __init__(self, source: str) -> None:
        self.source = source
        plain = _SEPARATOR.sub("", _COMMENT_OR_ESCAPE.sub(" ", source))
        plain = _POWER_OF_TEN.sub(lambda power: str(10 ** int(power[1])), plain)
        self.lines = plain.splitlines()
        self.names_of: defaultdict[str, set[str]] = defaultdict(set)
        for name, value in _CONSTANT.findall(plain):
            if value not in ("0", "1"):  # a counter starts there, and may well end there
                self.names_of[value].add(name)

    def spells_out(self, printed: str) -> bool:
        """Return whether one line of code prints all these words and numbers (or constants).

        A number elsewhere may be there by chance, or as the answer that a test expects.
        """
        printed = _SEPARATOR.sub("", printed)
        words, numbers = set(_WORD.findall(printed)), set(_NUMBER.findall(printed))
        if not words:
            return not numbers and (len(set(printed)) == 1 or printed in self.source)
        longest = max(words, key=len)
        for line in self.lines:
            if longest not in line or _COMPARISON.search(line.replace(printed, "")):
                continue
            if not _PRINTING.search(line) and (numbers or printed not in line):
                continue
            names = set(_WORD.findall(line))
            missing = numbers.difference(_NUMBER.findall(line))
            if words <= names and all(self.names_of[number] & names for number in missing):
                return True
        return False


def _is_a_duration(text: str, seconds: Sequence[float]) -> bool:
    """Return whether the text is just a number that could be the runs' time, rounded."""
    if not _NUMBER.fullmatch(text):
        return False
    value, decimals = float(text), len(text.partition(".")[2])
    step = 10**-decimals
    # The run's own clock misses its start. A time with more digits would not have been stable.
    return decimals <= 2 and all(0.75 * s - 0.1 - step <= value <= s + step / 2 for s in seconds)
