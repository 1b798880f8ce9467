import zipfile

import pytest

from inputs.faults import InputError
from sandbox.files import File, collect
from teams.web.downloads import zipped
from tests.support import contests, harbor
from tests.support.experiments import write_problem
from tests.support.repositories import write_repository
from tests.support.tasks import write_task
from verifiers.config import CHANGES_FILE, PATCH_FILE
from verifiers.downloaded import as_folder
from verifiers.importers import load_any


def own(solution, settings=""):
    def write(folder):
        write_problem(folder, settings=settings)
        (folder / "starter/answer.txt").unlink()
        (folder / "starter").rmdir()
        toml = folder / "problem.toml"
        toml.write_text(toml.read_text().replace('solution = ["answer.txt"]', solution))
        return folder

    return write


def repository(folder):
    write_repository(folder.parent / "project")
    return own("", 'starter = { git = "../project" }')(folder)


KINDS = {
    "one file": (own('solution = ["answer.txt"]'), ["answer.txt"]),
    "one folder": (own('solution = ["src"]'), ["src/a.py", "src/b.py"]),
    "any depth": (own('solution = ["**/*.py"]'), ["src/a.py"]),
    "patch": (repository, [PATCH_FILE]),
    "contest": (lambda folder: write_task(folder, contests.CHECKED), ["solution.cpp"]),
    "harbor": (harbor.write_task, [CHANGES_FILE, "src/new.txt"]),
}
ZIPPED_AGAIN = {
    "mac": ["submission-7/{}", "__MACOSX/submission-7/._{}", "submission-7/.DS_Store"],
    "windows": ["Downloads\\submission-7 (1)\\{}"],
}


def laid_out(path, problem):
    with as_folder(path, problem) as folder:
        return collect(folder, ["**"], max_bytes=1_000, max_files=10)


@pytest.mark.parametrize("kind", KINDS)
def test_a_downloaded_zip_gives_its_files_as_it_is_and_zipped_again(kind, tmp_path):
    write, paths = KINDS[kind]
    problem = load_any(write(tmp_path / "problem"), tmp_path / "cache")
    files = {path: File(b"7", executable=True) for path in paths}
    saved = tmp_path / "Archive.zip"
    saved.write_bytes(zipped(files, saved.name).content)
    assert laid_out(saved, problem) == files
    for patterns in ZIPPED_AGAIN.values():
        with zipfile.ZipFile(saved, "w") as archive:
            for name in {pattern.format(path) for pattern in patterns for path in paths}:
                archive.writestr(name, "7")
        assert laid_out(saved, problem).keys() == files.keys()


def test_a_downloaded_patch_is_a_solution_and_another_file_is_not(tmp_path):
    problem = load_any(repository(tmp_path / "problem"), tmp_path / "cache")
    for name in ("submission-7.patch", "notes.txt"):
        (tmp_path / name).write_text("7")
    assert laid_out(tmp_path / "submission-7.patch", problem) == {"submission-7.patch": File(b"7")}
    with pytest.raises(InputError, match="a zip that holds a patch"):
        laid_out(tmp_path / "notes.txt", problem)


def test_a_zip_with_a_path_that_leaves_it_is_refused(tmp_path):
    problem = load_any(own('solution = ["a"]')(tmp_path / "problem"), tmp_path / "cache")
    with zipfile.ZipFile(tmp_path / "best.zip", "w") as archive:
        archive.writestr("../a", "7")
    with pytest.raises(InputError, match="reaches outside"):
        laid_out(tmp_path / "best.zip", problem)
