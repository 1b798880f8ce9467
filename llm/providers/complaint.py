"""A complaint is one thing that a provider says when a call fails, and what it means."""

import re
from collections.abc import Container
from dataclasses import dataclass

from llm.errors import ErrorKind

ANY_STATUS = range(1_000)
REQUEST_AT_FAULT = (400, 413, 422)
WINDOW = r"(?P<window>\d{3,9})\b"  # stands for the size in an overflow that names one
USE_JSON_CALLS = 'Turn on the server\'s tool calling, or set tool_calls = "json".'


@dataclass(frozen=True)
class Complaint:
    """`words` is a regular expression, in which case does not matter.

    It is looked for in an error's labels, each written as `name=value`, and then in its message.
    """

    kind: ErrorKind
    words: str
    statuses: Container[int] = ANY_STATUS
    remedy: str = ""  # if its kind's usual remedy does not fit

    def find(self, status: int, text: str) -> re.Match[str] | None:
        return re.search(self.words, text, re.IGNORECASE) if status in self.statuses else None
