import pytest

from inputs.faults import InputError
from verifiers.checking import check
from verifiers.problem import load

PREPARE = '[prepare]\ncommand = "echo $RANDOM$RANDOM > starter/answer"'


def test_data_is_built_once_and_travels_with_the_copy(judge, make_problem):
    problem = make_problem(PREPARE)
    first = judge.prepared(problem)
    assert first.starter() != problem.starter()
    assert judge.prepared(problem).starter() == first.starter()
    assert judge.prepared(load(first.folder)).starter() == first.starter()


def test_a_failed_preparation_gives_the_remedy(judge, make_problem):
    with pytest.raises(InputError, match=r"(?s)\[prepare\].*\[environment\] conda"):
        judge.prepared(make_problem('[prepare]\ncommand = "gfortran a.f"'))


def test_files_saved_on_windows_work(judge, make_problem):
    scorer = '\ufeffn=$(cat /submission/answer)\r\necho "{\\"score\\": $n}"\r\n'
    problem = judge.prepared(make_problem(scorer=scorer, files={"starter/answer": "\ufeff5"}))
    assert judge.judge(problem, problem.starter_solution()).score == 5


def test_a_check_finds_noise_and_an_example_that_is_let_through(judge, make_problem):
    cheat = {"examples/cheat/answer": "9", "examples/cheat/expected.toml": 'verdict = "invalid"'}
    scorer = 'echo "{\\"score\\": 1$PAT_SEED}"'
    problem = make_problem("deterministic = true", scorer=scorer, files=cheat)
    faults = {each.subject: each.detail for each in check(judge, problem) if not each.ok}
    assert faults == {
        "noise": "a deviation of 1 in 3 runs. Remove deterministic = true",
        "examples/cheat": "expected invalid, but it is valid, 10",
    }


@pytest.mark.parametrize(
    ("outer", "held"), [("rows", "the data “test”"), (".", "the data “test”"), ("..", "")]
)
def test_data_that_would_show_something_hidden_is_refused(judge, make_problem, outer, held):
    settings = f'data.all = {{ path = "{outer}", visible_to = ["agent", "score"] }}\n'
    if held:
        settings += 'data.test = { path = "rows/test", visible_to = ["score"] }'
    problem = make_problem(settings, files={"rows/test/labels": "0 1"})
    with pytest.raises(InputError, match=f"data.all.path.* holds {held or 'the problem.s own'}"):
        judge.prepared(problem)


def test_the_history_of_data_that_is_a_checkout_is_covered(judge, make_problem):
    settings = 'data.code = { path = "code", visible_to = ["run"] }'
    files = {"code/.git/config": "token", "code/lib/.git/objects/a": "", "code/.github/ci": ""}
    covered = judge.prepared(make_problem(settings, files=files)).sources.left_out_of_data
    assert covered == {"code": (".git", "lib/.git")}
