import pytest

from verifiers.catalog import BUNDLED, Catalog
from verifiers.inputs import InputError


def find(name, folder):
    return Catalog(folder / "added", folder / "cache").find(name, folder)


@pytest.mark.parametrize("name", ["My Problem", "./My Problem/", "My Problem/problem.toml"])
def test_a_folder_is_found_relative_to_the_file_that_names_it(make_problem, tmp_path, name):
    problem = make_problem()
    assert find(name, tmp_path) == problem


def test_a_slug_wins_over_a_folder_of_the_same_name(make_problem, tmp_path):
    make_problem().folder.rename(tmp_path / "circle-packing")
    assert find("circle-packing", tmp_path).folder == BUNDLED / "circle-packing"
    assert find("./circle-packing", tmp_path).config.title == "Guess"


@pytest.mark.parametrize(
    "name", ["circle_packing", "", "a\0b", "x" * 5000, "~no-such-user"], ids=len
)
def test_an_unknown_name_lists_what_is_known(tmp_path, name):
    with pytest.raises(InputError, match=r"Known problems: .*circle-packing.*erdos-overlap"):
        find(name, tmp_path)


def test_an_added_problem_that_names_no_readers_of_its_data_has_all(judge, make_problem, tmp_path):
    folder = make_problem(files={"rows/a": ""}).folder
    with (folder / "problem.toml").open("a") as settings:
        settings.write('[data.rows]\npath = "rows"\n')
    (tmp_path / "added").mkdir()
    folder.rename(tmp_path / "added" / "mine")
    problem = judge.prepared(find("mine", tmp_path))
    assert problem.config.data["rows"].visible_to == ("agent", "run", "score")


def test_an_added_problem_that_is_replaced_is_not_lost(judge, make_problem, tmp_path):
    catalog = Catalog(tmp_path / "added", tmp_path / "cache")
    for statement in ("The first.", "The second."):
        catalog.add(make_problem(files={"statement.md": statement}), judge)
    assert [each.statement for each in catalog.problems() if each.slug == "my-problem"] == [
        statement
    ]
    [earlier] = catalog.added.glob(".replaced/*/statement.md")
    assert earlier.read_text() == "The first."
