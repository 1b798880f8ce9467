import pytest

from pat_web.cli.report_seal import sealed, unedited

FILES = {"report.html": b"<p>A page</p>\n", "scores.csv": b"1\n", "methods.md": b"How.\n"}


@pytest.fixture
def folder(tmp_path):
    for name, content in sealed(FILES, ["run 1"]).items():
        (tmp_path / name).write_bytes(content)
    return tmp_path


def test_a_report_is_known_only_for_its_own_runs(folder):
    assert unedited(folder, FILES, ["run 1"]) == FILES.keys()
    assert unedited(folder, FILES, ["run 1", "run 2"]) == set()


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("edited", [b"mine%s", b"%smine"])
def test_an_edit_at_either_end_of_a_file_shows(folder, name, edited):
    (folder / name).write_bytes(edited % (folder / name).read_bytes())
    assert name not in unedited(folder, FILES, ["run 1"])


def test_a_link_that_the_user_put_in_a_files_place_is_an_edit(folder):
    (folder / "methods.md").rename(folder / "moved.md")
    (folder / "methods.md").symlink_to("moved.md")
    assert unedited(folder, FILES, ["run 1"]) == {"report.html", "scores.csv"}
