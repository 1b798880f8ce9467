import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inputs.quantities import (
    LARGEST_SIZE,
    LONGEST_DURATION,
    format_duration,
    format_size,
    parse_duration,
    parse_size,
)


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("90s", 90),
        ("1h30m", 5400),
        (" 12H ", 43200),
        ("1.5 hours", 5400),
        ("2\xa0min", 120),
        ("1 hour and 5 minutes", 3900),
        ("1d", 86400),
        ("250ms", 0.25),
        ("45", 45),
        (0.5, 0.5),
    ],
)
def test_a_duration_is_read_as_people_type_it(typed, seconds):
    assert parse_duration(typed) == seconds


@pytest.mark.parametrize(
    "typed",
    [
        *("", "soon", "1h30", "1,5h", "1:30", "-5s", "0s", "2 months", "1e3s", "nan", "400d"),
        *("1.2.3s", 0, -1, True, None, math.nan, math.inf, 10**400),
    ],
)
def test_an_unclear_or_impossible_duration_is_refused(typed):
    with pytest.raises(ValueError, match="must be"):
        parse_duration(typed)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(5400, "1h 30m"), (59.6, "1m"), (0.25, "0.25s"), (0, "0s"), (3601, "1h 1s")],
)
def test_a_duration_is_written_in_its_largest_units(seconds, text):
    assert format_duration(seconds) == text


@given(st.integers(1, LONGEST_DURATION))
def test_a_written_duration_reads_back_the_same(seconds):
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize(
    ("typed", "size"),
    [
        *[("2GB", 2 * 10**9), ("512 MiB", 2**29), ("1.1kb", 1100), ("64", 64), (4096, 4096)],
        *[("2g", 2 * 10**9), ("2Gi", 2**31), ("3 ki", 3072), ("1 TiB", 2**40), ("1000TB", 10**15)],
        *[("7b", 7), ("1 byte", 1), ("20 Bytes", 20), (" 2\xa0MB ", 2 * 10**6)],
        *[(".5k", 500), ("2.GB", 2 * 10**9), ("2.", 2), ("1.5", 1), (1.5, 1), (1e9, 10**9)],
    ],
)
def test_a_size_is_read_as_people_type_it(typed, size):
    assert parse_size(typed) == size


@pytest.mark.parametrize(
    "typed",
    [
        *(
            "",
            "big",
            "GB",
            "2 GiBs",
            "-1GB",
            "1,5GB",
            "1 000",
            "1_000",
            "1e3",
            "1.2.3MB",
            "2GB 5MB",
        ),
        *(
            "8 Mbit",
            "1PB",
            "2 kbytes",
            "2i",
            "1001TB",
            "0.5",
            "٣",
            0,
            True,
            None,
            math.nan,
            10**400,
        ),
    ],
)
def test_an_unclear_or_impossible_size_is_refused(typed):
    with pytest.raises(ValueError, match="must be"):
        parse_size(typed)


@given(st.text("0123456789.,- hmsdgbi", max_size=12), st.sampled_from([parse_duration, parse_size]))
def test_any_text_is_a_positive_amount_or_is_refused_in_words(text, parse):
    try:
        assert parse(text) > 0
    except ValueError as error:
        assert str(error).startswith("must be")


@given(st.integers(1, LARGEST_SIZE // 2**30), st.sampled_from([1, 10**6, 2**20, 10**9, 2**30]))
def test_a_size_that_is_written_reads_back_the_same(count, unit):
    assert parse_size(format_size(count * unit)) == count * unit


@pytest.mark.parametrize("typed", ["8 GB", "8 GiB", "1500 MB", "512 MiB", "128 GB", "2000 GB"])
def test_a_size_is_written_as_a_person_would_type_it(typed):
    assert format_size(parse_size(typed)) == typed
