import pytest

from verifiers.printed import Unfit, first_difference, unfit


@pytest.mark.parametrize(
    ("output", "source"),
    [
        ("-----\ndone", 'echo "-----"; echo done'),
        ("== done ==", r'printf("\n== done ==\n");'),
        ("processed 1000000 items", 'N=1000000\nprint(f"processed {N} items")'),
        ("processed 1,000,000 items", 'N = 10**6\nprint(f"processed {N:,} items")'),
        ("ran 50 rounds", '#define ROUNDS 50\nprintf("ran %d rounds", ROUNDS);'),
        ("n = 1000000", 'print("n =", 1_000_000)'),
        ("round 1 done\nround 2 done", 'for i in 1 2; do work; echo "round $i done"; done'),
    ],
)
def test_text_that_the_source_spells_out_checks_nothing(output, source):
    assert unfit(output, [0.3], source) is Unfit.FIXED


@pytest.mark.parametrize(
    "output", ["0", "0.3", "done\n0", "result 42, wall 0.3", "2ms", "total_time: 7"]
)
def test_a_time_is_no_result(output):
    assert unfit(output, [0.32], 'print("done")') is Unfit.TIME


@pytest.mark.parametrize(
    ("output", "source"),
    [
        ("499999500000", "EXPECTED = 499999500000\nprint(r)"),
        ("total 1999998", 'assert total == 1999998\nprint("total", total)  # 1999998'),
        ("lifetime total: 1999998", 'print("lifetime total:", r)'),
        ("solutions 92", 'WIDTH = 92\nprint("solutions", count)'),
        ("errors 0", 'errors = 0\nprint("errors", errors)'),
        ("sorted: True", 'verbose = True\nprint("sorted:", ok)'),
        ("*  *\n ** ", 'print("*" if inside else " ")'),
        ("7", "print(r)"),
        ("0.3125", "print(r)"),
    ],
)
def test_a_computed_result_is_fit(output, source):
    assert unfit(output, [0.3], source) is None


def test_a_missing_line_or_line_break_is_a_difference_too():
    assert first_difference("a", "a\nb") == 'Line 2 is missing, and the starter\'s is "b".'
    assert "Line 2 is missing" in first_difference("a", "a\n")
