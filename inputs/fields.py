"""These are the types of the names, addresses and times that several schemas take."""

import re
from datetime import UTC, datetime
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field


def _one_line(text: str) -> str:
    if re.search("[\0-\x1f\x7f\ud800-\udfff]", text.strip()):
        raise ValueError("must be one line of text, with no control characters")
    if not text.strip():
        raise ValueError("must not be blank")
    return text.strip()


def _web_address(text: str) -> str:
    try:
        parts = urlsplit(text)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or re.search(r"\s", text):
        raise ValueError("must be an http or https address, such as http://127.0.0.1:8000/v1")
    if parts.username or parts.password:
        raise ValueError("must not hold a user name or password, which pages would show")
    return text


def _a_moment(value: object) -> datetime:
    """Convert a date and time to UTC. One with no time zone is read in this process's zone."""
    try:
        moment = datetime.fromisoformat(value.strip()) if isinstance(value, str) else value
        if isinstance(moment, datetime):
            return moment.astimezone(UTC)
    except (ValueError, OverflowError):
        pass
    raise ValueError("must be a date and a time, such as 2027-01-31T08:00:00+01:00")


Moment = Annotated[datetime, BeforeValidator(_a_moment)]
Name = Annotated[str, Field(max_length=200), AfterValidator(_one_line)]
Location = Annotated[str, Field(max_length=2_000), AfterValidator(_one_line)]
WebAddress = Annotated[Location, AfterValidator(_web_address)]
