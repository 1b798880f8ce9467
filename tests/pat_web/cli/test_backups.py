import zipfile

import pytest

from teams.actions import accounts
from tests.support.experiments import SCORER, write_problem
from tests.support.records import arm, experiment
from tests.support.stack import Stack


@pytest.mark.heavy
def test_a_backup_restores_every_row_and_added_problem(stack, tmp_path):
    run = experiment(arm(1, [1, 2]), arm(2, [3], prompt="Tab\tand\\N"))
    accounts.save_person(accounts.Person(name="ada"))
    assert stack.pat("problems", "add", write_problem(tmp_path / "mine")).returncode == 0
    assert stack.pat("backup", tmp_path / "b.zip").returncode == 0
    assert (tmp_path / "b.zip").stat().st_mode & 0o077 == 0
    assert "has runs" in stack.pat("restore", tmp_path / "b.zip").stderr

    new = Stack(tmp_path)
    (tmp_path / "torn.zip").write_bytes((tmp_path / "b.zip").read_bytes()[:-99])
    assert "not a whole backup" in new.pat("restore", "torn.zip").stderr
    done = new.pat("restore", "b.zip")
    assert done.returncode == 0, done.stderr
    assert new.pat("people", "add", "new").returncode == 0  # its id follows on
    assert (new.data_dir / "added/mine/score.py").exists()
    for source, name in ((stack, "before.zip"), (new, "after.zip")):
        source.pat("export", run.pk, "--output", tmp_path / name)
    before, after = (zipfile.ZipFile(tmp_path / name) for name in ("before.zip", "after.zip"))
    for name in set(before.namelist()) - {"manifest.json"}:
        assert before.read(name) == after.read(name)


@pytest.mark.heavy
def test_a_restore_erases_no_person_and_no_added_problem(tmp_path):
    original, with_people, with_problem = (
        Stack(tmp_path, PAT_DATA_DIR=name).with_tables() for name in "abc"
    )
    for each, scorer in ((original, SCORER), (with_problem, SCORER + "# mine")):
        folder = write_problem(tmp_path / f"for-{each.data_dir.name}" / "same", scorer=scorer)
        assert each.pat("problems", "add", folder).returncode == 0
    assert original.pat("backup", "b.zip").returncode == 0

    assert with_people.pat("people", "add", "ada").returncode == 0
    assert "has people" in with_people.pat("restore", "b.zip").stderr
    assert with_people.pat("people", "link", "ada").returncode == 0

    assert "added problems same" in with_problem.pat("restore", "b.zip").stderr
    assert (with_problem.data_dir / "added/same/score.py").read_text().endswith("# mine")
