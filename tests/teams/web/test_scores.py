from hypothesis import given
from hypothesis import strategies as st

from teams.web.scores import LEADERS, digits_for, written
from verifiers.config import Direction

finite = st.floats(allow_nan=False, allow_infinity=False)


@given(st.sets(finite, max_size=LEADERS), st.sampled_from(Direction))
def test_leaders_that_differ_read_differently(scores, goal):
    digits = digits_for([*scores, None], goal)
    assert len({written(score, digits) for score in scores}) == len(scores)


def test_scores_have_seven_digits_unless_more_are_needed():
    scores = (2.5, 0.38087012, -12345.678, 1e-9, 0)
    expected = ["2.500000", "0.3808701", "-12,345.68", "1.000000e-09", "0"]
    assert [written(score) for score in scores] == expected
