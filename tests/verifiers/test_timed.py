import pytest

from inputs.faults import InputError
from sandbox.files import File, place
from tests.support.repositories import write_repository
from tests.support.tasks import write_task
from verifiers import checking, scaffold
from verifiers.catalog import Catalog
from verifiers.problem import load, load_stored
from verifiers.readiness import ready

SUM = "echo $((6 * 7))"
CHECK = 'check = "true"'


@pytest.fixture
def timed(tmp_path):
    def timed(starter, more=""):
        settings = 'title = "t"\nsolution = ["work.sh"]\n'
        settings += f'[run]\ncommand = "bash work.sh"\nbaseline = true\nrepeats = 1\n{more}'
        files = {"problem.toml": settings, "statement.md": "Faster.", "starter/work.sh": starter}
        return load(write_task(tmp_path / "timed", files))

    return timed


def verdict(judge, problem, script):
    return judge.judge(problem, {"work.sh": File(script.encode())}).verdict


@pytest.mark.parametrize("more", ["", CHECK])
def test_a_stable_output_is_compared_by_default_also_once_stored(judge, timed, more):
    problem = judge.prepared(timed(f"echo lifetime total: $({SUM}); date +%N >&2", more))
    assert judge.prepared(problem).snapshot() == problem.snapshot()
    stored = load_stored(problem.folder)
    assert verdict(judge, stored, "echo 0") == "invalid"
    assert verdict(judge, stored, "echo lifetime total: 42") == "valid"


@pytest.mark.parametrize(
    ("starter", "more", "words"),
    [
        ("echo", "", "prints nothing"),
        ("echo", "same_output = true", "prints nothing"),
        ('N=1000\necho -----; echo "processed $N items"', "", "only text that is in its source"),
        ("echo $SECONDS", "", "a time"),
        ("date +%N", "", "differs from run to run"),
        ("date +%N", f"{CHECK}\nsame_output = true", "differs from run to run"),
        ("echo took 0.$((1 + 1))", "", "a time"),
        (SUM, "same_output = false", "Remove same_output = false"),
        ("echo", '[score]\ncommand = "python /ready/speed_up.py"\ntimeout = 9', "prints nothing"),
        ("nope", "", "command not found"),
    ],
)
def test_a_timed_problem_that_nothing_checks_is_refused(judge, timed, starter, more, words):
    with pytest.raises(InputError, match=words):
        judge.prepared(timed(starter, more))


@pytest.mark.parametrize(
    ("starter", "more"),
    [
        ("date +%N", CHECK),
        ("echo result $((6 * 7)), wall 0.0", CHECK),
        (SUM, f"{CHECK}\nsame_output = false"),
        (SUM, """[score]\ncommand = '''echo '{"score": 1}' '''"""),
    ],
)
def test_with_another_check_the_output_may_differ(judge, timed, starter, more):
    assert verdict(judge, judge.prepared(timed(starter, more)), "echo 0") == "valid"


def test_an_author_may_vouch_for_an_output_that_looks_like_a_time(judge, timed):
    problem = judge.prepared(timed("echo Shortest route: 42 s", "same_output = true"))
    assert verdict(judge, problem, "echo 0") == "invalid"


def test_a_stored_problem_that_nothing_checks_opens_but_is_not_launched(judge, timed, tmp_path):
    place(tmp_path / "added" / "old", timed(SUM, "same_output = false").snapshot())
    catalog = Catalog(tmp_path / "added", judge.cache_dir)
    [stored] = [each for each in catalog.problems() if each.slug == "old"]
    assert verdict(judge, stored, SUM) == "valid"
    with pytest.raises(InputError, match="Nothing checks"):
        judge.prepared(stored)


def test_a_problem_that_only_other_machines_can_run_must_state_its_check(judge, timed, tmp_path):
    catalog = Catalog(tmp_path / "added", judge.cache_dir)
    elsewhere = 'resources = ["telescope"]\n'
    with pytest.raises(InputError, match="another machine"):
        catalog.add(timed(SUM, elsewhere), judge)
    with pytest.raises(InputError, match="another machine"):
        ready(timed(SUM, elsewhere), judge)
    catalog.add(timed(SUM, f"{elsewhere}same_output = true"), judge)


@pytest.mark.heavy
@pytest.mark.parametrize("prints", [True, False])
def test_a_repository_without_tests_does_not_reward_skipping_the_work(judge, tmp_path, prints):
    files = {
        "Makefile": "PYTHON = python3\nall:\nbench:\n\t$(PYTHON) bench.py\n",
        "work.py": "def total():\n    return sum(range(10**5))\n",
        "bench.py": f"from work import total\n{'print' * prints}(total())\n",
    }
    repo = write_repository(tmp_path / "repo", files)
    place(tmp_path / "p", scaffold.from_repository(repo, "HEAD", scaffold.Commands(), []))
    if not prints:  # though make does, as it repeats each command
        with pytest.raises(InputError, match="prints nothing"):
            judge.prepared(load(tmp_path / "p"))
        return
    problem = judge.prepared(load(tmp_path / "p"))
    judge.lay_out(problem, work := tmp_path / "work", {})
    for body, expected in (("0", "invalid"), ("10**5 * 99_999 // 2", "valid")):
        (work / "work.py").write_text(f"def total():\n    return {body}\n")
        assert judge.judge(problem, judge.solution_in(problem, work)).verdict == expected


def test_the_starter_is_tried_once_and_that_is_said(judge, timed, tmp_path):
    problem, first, second = timed(f"{SUM} # {tmp_path}"), [], []
    assert judge.prepared(problem, first.append).compares_output
    assert judge.prepared(problem, second.append).compares_output
    assert (["3 times" in line for line in first], second) == ([True], [])


@pytest.mark.parametrize("hidden", [False, True])
def test_the_first_line_that_differs_is_told_unless_input_is_hidden(judge, timed, tmp_path, hidden):
    write_task(tmp_path / "timed", {"input/secret": ""} if hidden else {})
    problem = judge.prepared(timed(f"echo same; {SUM}", "same_output = true"))
    found = judge.judge(problem, {"work.sh": File(b"echo same; echo 41")})
    assert 'Line 2 is "41", and the starter\'s is "42"' in found.in_full
    assert ("41" in found.feedback) is not hidden


@pytest.mark.heavy
def test_a_problems_check_shows_what_is_compared(judge, timed):
    findings = checking.check(judge, judge.prepared(timed(f"echo total $({SUM})")))
    assert "total 42" in next(each.detail for each in findings if each.subject == "output")
