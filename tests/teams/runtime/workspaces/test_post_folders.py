import random

from sandbox.files import File, collect, place
from teams.runtime.workspaces.post_folders import arrange

NAMES = ["a", "files", "2-files", "post.md", "2-post.md"]


def tree(dice, depth=2):
    files = {}
    for name in dice.sample(NAMES, dice.randrange(4)):
        if depth and dice.random() < 0.4:
            files |= {f"{name}/{path}": file for path, file in tree(dice, depth - 1).items()}
        else:
            files[name] = File(dice.choice([b"1", b"2"]), executable=dice.random() < 0.5)
    return files


def test_no_part_of_a_post_takes_the_place_of_another(tmp_path):
    dice = random.Random(0)
    for attempt in range(200):
        solution, files, folder = tree(dice), tree(dice), tmp_path / str(attempt)
        saved = arrange(solution, files, "The text")
        place(folder, saved.contents)
        found = collect(folder, ["**"], max_bytes=1_000, max_files=1_000)
        assert solution.items() <= found.items()
        assert found[saved.text_path].content == b"The text"
        for (path, file), where in zip(files.items(), saved.file_paths, strict=True):
            assert path in (where, where.partition("/")[2])
            assert found[where].content == file.content


def test_only_a_file_that_differs_from_the_solutions_is_moved():
    solution = {"same": File(b"1"), "changed": File(b"1")}
    files = {"same": File(b"1"), "changed": File(b"2"), "src/new": File(b"3")}
    saved = arrange(solution, files, "")
    assert (saved.file_paths, saved.text_path) == (["same", "files/changed", "src/new"], "post.md")
