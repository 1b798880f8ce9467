"""Anthropic caches a request up to each block that is marked as a breakpoint.

The functions here work on serialised messages, since parsing a long context for every call would
take more time than all else that a step does.
"""

import json
from itertools import groupby
from time import monotonic

OPENING = '{"role": "user", "content": ['
CLOSING = "]}"
SHORT_LIFE = 300  # the seconds for which a cache entry lasts, unless an hour is paid for


class Breakpoints:
    """This marks one conversation's requests. `chosen` is the user's own mark, if there is one.

    An entry that lasts an hour costs 60% more to write, and a lost one costs the whole context
    again. So a conversation pays for an hour once it has been silent for too long.
    """

    def __init__(self, chosen: object) -> None:
        self._chosen = chosen
        self._last_request: float | None = None
        self._slow = False

    def place(self, messages: list[str], *, final: bool) -> list[str]:
        """Return the messages in alternating turns, with the user's last two marked.

        The first mark is where the previous request wrote, which the server would not find from
        more than 20 blocks away. A `final` request is never continued, so it writes nothing.
        """
        turns = _alternating(messages)
        by_user = [index for index, turn in enumerate(turns) if turn.startswith(OPENING)]
        if by_user:
            mark = f', "cache_control": {json.dumps(self._mark())}'
            for index in by_user[-2 : -1 if final else None]:
                turns[index] = f"{turns[index].removesuffix('}' + CLOSING)}{mark}}}{CLOSING}"
        return turns

    def _mark(self) -> object:
        now = monotonic()
        self._slow |= self._last_request is not None and now - self._last_request > SHORT_LIFE
        self._last_request = now
        return self._chosen or {"type": "ephemeral", **({"ttl": "1h"} if self._slow else {})}


def _alternating(messages: list[str]) -> list[str]:
    """Merge the user's consecutive messages, as strict servers demand."""
    turns: list[str] = []
    for by_user, run in groupby(messages, lambda message: message.startswith(OPENING)):
        items = list(run)
        if by_user and len(items) > 1:
            blocks = (item[len(OPENING) : -len(CLOSING)] for item in items)
            items = [f"{OPENING}{', '.join(blocks)}{CLOSING}"]
        turns += items
    return turns
