"""This module reads the body of a reply, whether or not the server streamed it."""

import json

from llm.streams.stream import Stream

EVENT_LINES = (b"data:", b"event:", b"id:", b"retry:", b":")


class Body:
    """A body passes server-sent events to `stream` as they arrive, and keeps any other text.

    It goes by the lines themselves, since servers label both kinds of reply wrongly, and some
    leave out the empty line between two events.
    """

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.streamed = False
        self.garbled = False  # whether an event was lost because it was not JSON
        self.size = 0
        self._other: list[bytes] = []
        self._line = bytearray()
        self._unread: list[bytes] = []  # the lines of an event that are no JSON by themselves

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._line += end
            self._end_line()
        self._line += rest

    def end(self) -> None:
        self._end_line()
        self._end_event()

    @property
    def text(self) -> str:
        """Return what was not an event: an unstreamed reply, or an error that ended a stream."""
        return b"\n".join(self._other).decode(errors="replace")

    def _end_line(self) -> None:
        line = bytes(self._line).removeprefix(b"\xef\xbb\xbf").rstrip()
        self._line.clear()
        if not line:
            self._end_event()
        elif self._other or not line.startswith(EVENT_LINES):
            self._other.append(line)
        elif line.startswith(b"data:"):
            self.streamed = True
            data = line.removeprefix(b"data:").lstrip()
            if self._unread or not self._take(data):
                self._unread.append(data)

    def _end_event(self) -> None:
        data, self._unread = b"\n".join(self._unread), []
        if data.startswith(b"{") and not self._take(data):
            self.garbled = True

    def _take(self, data: bytes) -> bool:
        """Pass an event's data on, and return False if it can't be read."""
        if data == b"[DONE]":
            self.stream.end()
            return True
        try:
            event = json.loads(data.decode(errors="replace"), strict=False)
        except (ValueError, RecursionError):
            return False
        if isinstance(event, dict) and not self.stream.over:
            self.stream.take(event)
        return True
