import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inputs.text import decode

MARK = "\N{ZERO WIDTH NO-BREAK SPACE}"
UNICODE = ["utf-8", "utf-16-le", "utf-16-be"]
WESTERN = {
    "nothing": "",
    "one accent": "é",
    "an empty object": "{}",
    "a short word": "café",
    "curly quotes": "name = “It’s 5 € – or so”\n",
    "no-break spaces": "\xa0\xa0name = 1\xa0000\n",
    "a table": "team_size;score;arm\n1;2,5;Größe\n",
    "the end mark of DOS": "1,é\n\x1a",
    "a declaration that lies": '<?xml version="1.0" encoding="cp437"?>é',
    "an accent after much ASCII": "1,2\n" * 100_000 + "é",
    "long prose": "Él’s “naïve” façade. " * 500,
}


@pytest.mark.parametrize("text", WESTERN.values(), ids=WESTERN)
def test_western_text_reads_the_same_in_every_usual_encoding(text):
    saved = [(mark + text).encode(encoding) for encoding in UNICODE for mark in ("", MARK)]
    assert {decode(data) for data in (*saved, text.encode("cp1252"))} == {text}


@given(
    st.text(st.characters(codec="utf-8", exclude_characters=f"\0\r{MARK}")),
    st.sampled_from(UNICODE),
    st.sampled_from(["", MARK]),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_text_reads_the_same_however_it_was_saved(text, encoding, mark, newline):
    assert decode(f"{mark}#{text}".replace("\n", newline).encode(encoding)) == f"#{text}"


@given(st.text(st.characters(codec="utf-8", exclude_characters=f"\0\r{MARK}")))
def test_plain_utf8_is_never_misread(text):
    assert decode(text.encode()) == text


def test_windows_text_is_read_after_a_mark_that_says_utf8():
    assert decode(codecs.BOM_UTF8 + "café".encode("cp1252")) == "café"


def test_a_byte_that_windows_does_not_define_spoils_no_letters():
    assert decode(b"caf\xe9 \x81 au lait").split(" ")[::3] == ["café", "lait"]


@given(st.binary())
def test_any_bytes_give_text_with_plain_newlines(data):
    assert "\r" not in decode(data)
