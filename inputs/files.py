"""These functions read the text files and TOML files that people write."""

import re
import tomllib
from pathlib import Path
from typing import Any

from inputs.faults import InputError
from inputs.text import decode

MAX_TEXT_BYTES = 1_000_000


def read_text(path: Path) -> str:
    """Read a text file of up to MAX_TEXT_BYTES, or raise an InputError that names the file."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}") from None
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES:,} bytes")
    return decode(data)


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file, or raise an InputError that names the file and any faulty line."""
    text = read_text(path)
    # Text copied from a web page is often indented or padded with no-break spaces.
    text = re.sub(r"(?m)^[ \t\xa0]+|(?<![ \t\xa0])[ \t\xa0]+$", _plain_spaces, text)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message = _syntax_fault(path, text, str(error))
    except (RecursionError, ValueError):
        message = f"{path} holds a value that is too long or nested too deeply"
    raise InputError(message)


def _plain_spaces(match: re.Match[str]) -> str:
    return match[0].replace("\xa0", " ")


def _syntax_fault(path: Path, text: str, error: str) -> str:
    reason, _, place = error.rpartition(" (at ")
    lines = text.rstrip("\n").split("\n")
    at = re.match(r"line (\d+)", place)
    number = min(int(at[1]), len(lines)) if at else len(lines)
    line = lines[number - 1]
    if re.search("[“”„‘’]", line):
        remedy = ' Replace the curly quotes with straight ones (").'
    elif line.startswith("```"):
        remedy = " Delete the ``` lines that were copied with it."
    elif "\xa0" in line:
        remedy = " Replace the no-break spaces with plain ones."
    elif re.search(r"=\s*(True|False|TRUE|FALSE)\b", line):
        remedy = " Write true and false in lower case."
    elif re.search(r"=\s*-?\d+,\d", line):
        remedy = " Write numbers with a decimal point and no commas."
    elif re.match(r"""[^="']+=\s*[\w./][^"']*$""", line) and "overwrite" not in reason:
        remedy = ' Text, durations and sizes need quotes, as in "90s".'
    else:
        remedy = ""
    return f"{path}, line {number}, is not valid TOML: {reason or error}.{remedy}"
