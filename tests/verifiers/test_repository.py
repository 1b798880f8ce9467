import pytest

from inputs.faults import InputError
from sandbox.files import File
from tests.support.repositories import git, write_repository
from verifiers.problem import load

FILES = {".gitignore": "*.o\n", "run.sh": "echo 1\n", "old": "", "tests/a": "1\n"}


@pytest.fixture
def timed(judge, tmp_path):
    def timed(run="", ref="main", repeats=1):
        folder = tmp_path / "problem"
        folder.mkdir()
        write_repository(tmp_path / "repo", FILES)
        (tmp_path / "repo" / "run.sh").write_text("uncommitted")
        (folder / "statement.md").write_text("Faster.")
        (folder / "problem.toml").write_text(
            f'title = "t"\nstarter = {{ git = "../repo", ref = "{ref}" }}\n'
            'protected = ["tests/**"]\n'
            f'[run]\ncommand = "bash run.sh"\nbaseline = true\nrepeats = {repeats}\n{run}'
        )
        problem = judge.prepared(load(folder))
        judge.lay_out(problem, tmp_path / "work", {})
        return problem, tmp_path / "work"

    return timed


def test_a_patch_holds_every_kind_of_change_and_nothing_that_is_ignored(judge, timed, tmp_path):
    problem, work = timed()
    assert (work / "run.sh").read_text() == "echo 1\n"
    (work / "old").unlink()
    (work / "run.sh").chmod(0o755)
    (work / "néw file").write_bytes(b"\0\xff")
    (work / "built.o").touch()
    (work / ".git" / "HEAD").write_text("broken")
    files = judge.solution_in(problem, work)

    git(tmp_path, "clone", "repo", "clone")
    git(tmp_path / "clone", "apply", "--index", given=files["changes.patch"].content)
    assert git(tmp_path / "clone", "status", "-sz") == "A  néw file\0D  old\0M  run.sh\0".encode()
    assert judge.judge(problem, files).verdict == "valid"
    assert (tmp_path / "repo" / "run.sh").read_text() == "uncommitted"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda work: (work / "tests/a").rename(work / "b"), "tests/a is protected"),
        (lambda work: (work / "tests/new").touch(), "tests/new is protected"),
        (lambda work: (work / "b").symlink_to("/problem"), "b is a link"),
        (lambda work: (work / "run.sh").write_text("echo 2"), "prints differs"),
        (lambda work: (work / "old").write_text("x"), "The check exited with status 1"),
    ],
)
def test_a_patch_that_breaks_a_rule_is_invalid(judge, timed, change, words):
    problem, work = timed('check = "test ! -s old"\nsame_output = true')
    change(work)
    judgement = judge.judge(problem, judge.solution_in(problem, work))
    assert judgement.verdict == "invalid"
    assert words in judgement.feedback


def test_no_run_finds_what_the_check_or_an_earlier_run_left(judge, timed):
    problem, work = timed('check = "bash run.sh"\nmax_error = 1', repeats=2)
    (work / "run.sh").write_text("test ! -e cache && touch cache && echo 1")
    assert judge.judge(problem, judge.solution_in(problem, work)).verdict == "valid"
    assert (
        "not apply"
        in judge.judge(
            problem, {"changes.patch": File(b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n")}
        ).feedback
    )


def test_an_unknown_ref_is_named(timed):
    with pytest.raises(InputError, match='"gone" is a branch'):
        timed(ref="gone")


def test_protected_files_are_newer_than_all_that_a_patch_brings(judge, timed):
    problem, work = timed('check = "test tests/a -nt zzz"')
    (work / "zzz").touch()
    assert judge.judge(problem, judge.solution_in(problem, work)).verdict == "valid"
