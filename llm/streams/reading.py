"""This module reads the body of a reply, whether or not the server streamed it."""

import json

from llm.streams.stream import Stream

EVENT_LINES = (b"data:", b"event:", b"id:", b"retry:", b"error:", b":")

_read_json = json.JSONDecoder(strict=False).decode  # `json.loads` would make one for each token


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
        self._name = b""  # of the event that is being read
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
        elif not line.startswith(EVENT_LINES):
            self._other.append(line)
        else:
            field, _, value = line.partition(b":")
            self._take_field(field, value.lstrip())

    def _take_field(self, field: bytes, value: bytes) -> None:
        if field == b"error":  # llama.cpp's own field
            field, value = b"data", b'{"error": %s}' % value
        if field == b"event":
            self._name = value
        elif field == b"data":
            self.streamed = True
            if self._unread or (not self._take(value) and value.startswith(b"{")):
                self._unread.append(value)

    def _end_event(self) -> None:
        if self._unread and not self._take(b"\n".join(self._unread)):
            self.garbled = True
        self._unread, self._name = [], b""

    def _take(self, data: bytes) -> bool:
        """Pass an event's data on, and return False if it can't be read."""
        if data == b"[DONE]":
            self.stream.end()
            return True
        try:
            event = _read_json(data.decode(errors="replace"))
        except (ValueError, RecursionError):
            return False
        if isinstance(event, dict) and not self.stream.over:
            self.stream.take({"type": self._name.decode(errors="replace")} | event)
        return True
