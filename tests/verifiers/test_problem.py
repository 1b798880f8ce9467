import os

import pytest

from inputs.faults import InputError
from sandbox.files import File, FilesError, pack, place, unpack
from verifiers.config import Direction
from verifiers.folders import MAX_FOLDER_BYTES
from verifiers.problem import load, load_stored


@pytest.mark.parametrize(
    ("direction", "good", "bad"), [(Direction.MAXIMIZE, 0, -1), (Direction.MINIMIZE, 0, 1)]
)
def test_better_is_strict_and_reached_is_not(direction, good, bad):
    assert direction.better(good, bad)
    assert direction.better(bad, None)
    assert not direction.better(bad, good)
    assert not direction.better(good, good)
    assert direction.reached(good, good)
    assert direction.reached(good, bad)
    assert not direction.reached(bad, good)


def test_a_problem_gets_a_slug_and_the_documented_defaults(make_problem):
    problem = make_problem()
    assert (problem.slug, problem.statement) == ("my-problem", "Guess high.")
    assert (problem.config.direction, problem.config.floor) == (Direction.MAXIMIZE, 0)
    assert (problem.limits.memory, problem.limits.cpus, problem.limits.disk) == (2e9, 1, 1e9)
    assert problem.config.limits.submission_size == 10**7


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('direction = "minimize"', "floor: is required when minimizing"),
        ('direction = "max"', 'direction: must be "maximize" or "minimize"'),
        ('floor = "start"', 'floor: must be a number or "starter"'),
        ("floor = nan", "floor: must be a finite number"),
        ("floor = -1e308", r"floor: must be within ±1e\+100"),
        ("floor = true", "floor: must be a number"),
        ('scoring = "final"', 'scoring: must be "live"'),
        ('[limits]\nmemroy = "1GB"', 'limits.memroy: unknown key. Did you mean "memory"'),
        ("[limits]\nmemory = 512", "limits.memory: must be at least 16 MB"),
        ('[data.d]\npath = "private"', 'data.d.visible_to: is required.*"agent".*"run".*"score"'),
        ('[run]\ncommand = " "', "run.command: must not be empty"),
        ('[environment]\npip = ["--pre"]', r"environment.pip\[0\]: must name a package"),
    ],
)
def test_a_mistake_in_the_settings_names_its_field_and_file(make_problem, settings, words):
    with pytest.raises(InputError, match=f"{words}.*problem.toml"):
        make_problem(settings)


@pytest.mark.parametrize("pattern", ["/answer", "../answer", "."])
def test_solution_files_lie_inside_the_workspace(make_problem, pattern):
    with pytest.raises(InputError, match="inside the workspace"):
        make_problem(solution=pattern)


def test_a_stored_problem_with_a_floor_past_the_limit_still_loads(make_problem):
    settings = make_problem("floor = -1").folder / "problem.toml"
    settings.write_text(settings.read_text().replace("floor = -1", "floor = -1e308"))
    assert load_stored(settings.parent).config.floor == -1e100


def test_a_missing_part_is_named(make_problem, tmp_path):
    with pytest.raises(InputError, match=r"no problem\.toml"):
        load(tmp_path)
    with pytest.raises(InputError, match=r"statement\.md is empty"):
        make_problem(files={"statement.md": "\n"})
    with pytest.raises(InputError, match="no search/ folder"):
        make_problem('[search]\ncommand = "true"')


def test_a_snapshot_restores_the_problem_without_clutter(make_problem, tmp_path):
    clutter = {".git/HEAD": "", "starter/__pycache__/a.pyc": "", ".env": "KEY=1"}
    problem = make_problem(files=clutter)
    (problem.folder / "score.sh").chmod(0o755)
    place(tmp_path / "copy", unpack(pack(problem.snapshot())))
    copy = load(tmp_path / "copy", problem.slug)
    assert (copy.slug, copy.config) == (problem.slug, problem.config)
    assert set(copy.snapshot()) == {"problem.toml", "statement.md", "score.sh", "starter/answer"}
    assert copy.snapshot()["score.sh"].executable
    assert copy.starter() == {"answer": File(b"5")}


def test_a_snapshot_refuses_a_link_rather_than_lose_it(make_problem):
    problem = make_problem()
    (problem.folder / "data").symlink_to("statement.md")
    with pytest.raises(InputError, match="data is a link"):
        problem.snapshot()


def test_a_snapshot_refuses_a_folder_over_the_limit(make_problem):
    problem = make_problem(files={"huge": ""})
    os.truncate(problem.folder / "huge", MAX_FOLDER_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 200 MB"):
        problem.snapshot()


def test_only_solution_files_are_handed_in(make_problem):
    problem = make_problem(solution="./*.py", files={"starter/a.py": "1", "starter/notes": "2"})
    assert problem.solution_in(problem.folder / "starter") == {"a.py": File(b"1")}
    assert problem.starter_solution() == {"a.py": File(b"1")}
    with pytest.raises(FilesError, match=r"No file matches \*\.py"):
        problem.solution_in(problem.folder)


def test_a_missing_or_oversized_solution_is_refused(make_problem, tmp_path):
    problem = make_problem("[limits]\nsubmission_size = 3")
    with pytest.raises(FilesError, match="answer is missing"):
        problem.solution_in(tmp_path)
    (tmp_path / "answer").write_text("1234")
    with pytest.raises(FilesError, match="limit of 3 bytes"):
        problem.solution_in(tmp_path)
