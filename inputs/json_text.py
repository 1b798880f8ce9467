"""This module reads JSON that a person wrote, and says where it is wrong."""

import json
import re
from collections.abc import Iterable

from inputs.explanations import TABLE
from inputs.faults import Fault

# Each pattern is tried at the place of the fault.
_REMEDIES = {
    r"```": "Delete the ``` lines that were copied with it",
    r"[“”„‘’]": 'Replace the curly quotes with straight ones (")',
    r"'": 'Use double quotes (") in place of single ones',
    r"True|False|None": "Write true, false and null",
    r"(?<=\d,)\d": "Write numbers with a decimal point and no commas",
    r"(?<=,)[]}]|(?<=, )[]}]|,\s*[]}]": "Delete the comma before the bracket",
}


def parse_json(text: str, *, strict: bool = True) -> object:
    """Return the value, or raise a ValueError that quotes none of the text, which may be secret.

    Unless it is `strict`, a string may span lines.
    """
    try:
        return json.loads(text, strict=strict)
    except json.JSONDecodeError as error:
        at = error.pos
        found = (words for sign, words in _REMEDIES.items() if re.compile(sign).match(text, at))
        reason = next(found, error.msg.removesuffix(" at").removesuffix(" starting"))
        place = f"line {error.lineno}, column {error.colno}"
        raise ValueError(f"is not valid JSON at {place}. {reason}") from None
    except (ValueError, RecursionError):
        raise ValueError("is JSON with a value that is too long or nested too deeply") from None


def object_or_error(text: str, *, strict: bool = True) -> object:
    """Read a form's JSON object. A schema that is given the error reports it among its faults."""
    try:
        value = parse_json(text, strict=strict)
    except ValueError as error:
        return error
    return value if isinstance(value, dict) else ValueError("must be a JSON object, in { and }")


def in_json_terms(faults: Iterable[Fault]) -> list[Fault]:
    """Reword a schema's faults for someone who wrote JSON. What TOML calls a table is an object."""
    return [Fault(each.field, each.message.replace(TABLE, "a JSON object")) for each in faults]
