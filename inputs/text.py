"""These functions turn any bytes or text into text that Postgres can store."""

import json
import re


def storable_text(text: str) -> str:
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def decode(data: bytes) -> str:
    """Read text that was saved as UTF-8, UTF-16 or Windows-1252. It never raises.

    The result has no byte-order mark, and its lines end with a plain newline.
    """
    from bs4 import UnicodeDammit  # It is slow to import.

    # The first that fits is taken. Nothing is guessed from statistics, which misread short texts.
    encodings = [json.detect_encoding(data), "cp1252", "latin-1"]
    text = UnicodeDammit(data, user_encodings=encodings).unicode_markup or ""
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
