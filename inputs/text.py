"""These functions turn any bytes or text into text that Postgres can store."""

import codecs
import re


def storable_text(text: str) -> str:
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def decode(data: bytes) -> str:
    """Text saved as UTF-8, UTF-16 or Windows-1252, with no BOM and plain newlines. Never raises."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    elif len(data) % 2 == 0 and data[:2].count(0) == 1:
        text = data.decode("utf-16-be" if data[0] == 0 else "utf-16-le", errors="replace")
    else:
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = data.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
