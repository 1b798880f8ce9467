"""This module takes ids as callers have them."""

import re

from inputs.faults import Fault, shown
from pat.errors import refusal


def id_of(value: object, field: str) -> int:
    """pandas turns a column of ids with a gap into floats, so 12.0 is taken for 12."""
    if found := re.fullmatch(r"([0-9]{1,18})(\.0)?", str(value)):
        return int(found[1])
    raise refusal([Fault(field, f"must be a whole number, not {shown(str(value))}")])
