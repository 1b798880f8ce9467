import pytest

from verifiers.scorer_output import read_verdict
from verifiers.verdict import Judgement, Verdict


def test_the_last_line_is_the_verdict():
    output = '{"score": 9}\n{"score": 0, "feedback": "a\u2028b", "metrics": {"n": 1}}\r\n\n'
    assert read_verdict(output) == Judgement(Verdict.VALID, 0.0, "a\u2028b", {"n": 1})


def test_a_rejected_solution_has_no_score_even_if_one_is_given():
    output = '{"valid": false, "score": 9, "feedback": "no"}'
    assert read_verdict(output) == Judgement(Verdict.INVALID, None, "no")


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("", "printed nothing"),
        ('{"score": 1}\ndone', 'ended with "done"'),
        ("2.5", 'ended with "2.5"'),
        ("[" * 100_000, "ended with"),
        ('{"Score": 1}', 'no "score"'),
        ('{"score": NaN}', "not a number within ±1e+100"),
        ('{"score": -Infinity}', "not a number within ±1e+100"),
        ('{"score": 1' + "0" * 400 + "}", "not a number within ±1e+100"),
        ('{"score": 1.7e308}', "not a number within ±1e+100"),
        ('{"score": -1.1e100}', "not a number within ±1e+100"),
        ('{"score": true}', "not a number within ±1e+100"),
        ('{"score": "1"}', "not a number within ±1e+100"),
        ('{"score": 1, "valid": "false"}', "not true or false"),
        ('{"score": 1, "metrics": []}', "not an object"),
        ('{"score": 1, "feedback": 2}', "not text"),
    ],
    ids=lambda value: value[:30],
)
def test_anything_unclear_is_the_scorers_error(output, words):
    judgement = read_verdict(output)
    assert judgement.verdict is Verdict.ERROR
    assert words in judgement.feedback
