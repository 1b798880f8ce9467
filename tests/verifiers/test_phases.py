"""What the candidate and the scorer are given in each phase."""

import pytest

from sandbox.files import File
from verifiers.problem import load_stored
from verifiers.verdict import Phase

RUN = '[run]\ncommand = "bash answer"\n'
REPORT = 'echo "{\\"score\\": 1, \\"feedback\\": \\"$(echo $(%s))\\"}"'


def answer(text):
    return {"answer": File(text.encode())}


@pytest.mark.parametrize(
    ("phase", "seen"),
    [(Phase.SEARCH, "rows rows absent"), (Phase.CONFIRM, "held-out held-out held-out")],
)
def test_confirm_input_stands_in_for_input_in_confirmation_alone(judge, make_problem, phase, seen):
    prepare = '[prepare]\ncommand = "mkdir confirm_input; echo held-out > confirm_input/b"'
    scorer = REPORT % "cat /output/* input/*; cat confirm_input/* || echo absent"
    problem = make_problem(RUN + prepare, scorer=scorer, files={"input/a": "rows\n"})
    judgement = judge.judge(judge.prepared(problem), answer("cp /input/* /output"), phase=phase)
    assert (judgement.withheld or judgement.feedback) == seen


def test_a_picture_is_drawn_without_confirm_input(judge, make_problem):
    draw = """echo "<svg xmlns='http://www.w3.org/2000/svg'>$(ls)</svg>" """
    files = {"confirm_input/b": "", "draw.sh": draw}
    problem = make_problem('[picture]\ncommand = "bash draw.sh"', files=files)
    picture = judge.draw(problem, answer("1"))
    assert b"draw.sh" in picture
    assert b"confirm_input" not in picture


def test_a_runs_seed_follows_the_scorers_through_a_key_that_the_candidate_lacks(
    judge, make_problem
):
    def run_seed(seed, private="a"):
        problem = make_problem(RUN, scorer=REPORT % "cat /output/s", files={"private/x": private})
        program = answer("echo $PAT_RUN_SEED $PAT_SEED > /output/s")
        return int(judge.judge(judge.prepared(problem), program, seed=seed).feedback)

    first = run_seed(1)
    assert 0 <= first < 2**31
    assert run_seed(1) == first
    assert len({1, first, run_seed(2), run_seed(1, private="b")}) == 4


def test_the_baseline_gets_the_candidates_seed(judge, make_problem):
    settings = f"{RUN}baseline = true\nsame_output = true\nrepeats = 1"
    files = {"starter/answer": "echo ${PAT_RUN_SEED:?}"}
    problem = make_problem(settings, scorer=REPORT % "true", files=files)
    assert judge.judge(problem, answer("printenv PAT_RUN_SEED"), seed=5).score == 1


def test_agents_have_the_sample_where_a_run_has_its_input(judge, make_problem):
    prepare = '[prepare]\ncommand = "mkdir sample; echo public > sample/a"'
    prepared = judge.prepared(make_problem(RUN + prepare, files={"input/a": "hidden"}))
    mounts = load_stored(prepared.folder, "p").data_mounts("agent", judge.cache_dir)
    assert {place: (folder / "a").read_text() for place, folder in mounts.items()} == {
        "/input": "public\n"
    }


def test_a_stored_folder_named_sample_that_was_the_scorers_stays_the_scorers(judge, make_problem):
    stored = load_stored(make_problem(RUN, files={"sample/labels": "hidden"}).folder, "p")
    assert judge.prepared(stored).data_mounts("agent", judge.cache_dir) == {}
