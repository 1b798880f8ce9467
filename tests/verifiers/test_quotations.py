import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.files import File
from verifiers.quotations import MASK, masked

SCORER = """python -S - <<'END'
import json
try:
    print(json.dumps({"score": float(open("/output/said").read())}))
except ValueError as fault:
    print(json.dumps({"valid": False, "feedback": str(fault)}))
END"""


@pytest.mark.parametrize("row", ["cat", "the hidden rows, 0 1 1 0"])
@pytest.mark.parametrize("folder", ["input", "sample"])
def test_a_scorer_that_quotes_the_output_repeats_only_public_input(
    judge, make_problem, folder, row
):
    settings = '[run]\ncommand = "cp /input/rows /output/said"'
    problem = make_problem(settings, scorer=SCORER, files={f"{folder}/rows": row})
    judgement = judge.judge(problem, problem.starter_solution())
    shown = MASK if folder == "input" else row
    assert judgement.feedback == f"could not convert string to float: '{shown}'"
    assert row in judgement.in_full


@given(st.text("01 ,é", min_size=8), st.text("abc"), st.text("abc"))
def test_the_scorers_own_words_stay_and_the_outputs_go(written, before, after):
    output = {"labels": File(written.encode())}
    assert masked(before + written + after, output) == before + MASK + after
