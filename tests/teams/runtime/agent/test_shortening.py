from hypothesis import given
from hypothesis import strategies as st

from teams.runtime.agent.shortening import SHORTEST, share, shorten, size

texts = st.builds(lambda piece, times: piece * times, st.text(max_size=9), st.integers(0, 2000))


@given(texts, st.integers(-10, 5000))
def test_text_is_whole_if_it_fits_and_else_says_what_is_missing(text, limit):
    short = shorten(text, limit)

    assert size(short) <= max(limit, SHORTEST)
    assert short == text if size(text) <= max(limit, SHORTEST) else "left out" in short


@given(st.lists(texts, max_size=8), st.integers(8 * SHORTEST, 9000))
def test_texts_share_one_limit(many, limit):
    assert sum(map(size, share(many, limit))) <= limit


def test_a_short_text_stays_whole_and_a_long_one_keeps_both_ends():
    long, short = share(["start" + "x" * 64_000 + "end", "y" * 300], 1000)

    assert short == "y" * 300
    assert (long[:5], long[-3:]) == ("start", "end")
    assert len(long) > 600
