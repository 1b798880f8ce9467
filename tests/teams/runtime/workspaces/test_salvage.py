import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.trees import Entry
from teams.runtime.workspaces import salvage

MB = 10**6
OWN = {
    "main.py": 80_000,
    "NOTES": 2_000,
    "model.unheard-of": 30_000,
    "build/generate.py": 4_000,
    **{f"work/src/part{n}.cpp": 20_000 for n in range(40)},
}


def entries(sizes):
    folders = {path[:at] for path in sizes for at, mark in enumerate(path) if mark == "/"}
    modes = dict.fromkeys(folders, stat.S_IFDIR) | dict.fromkeys(sizes, stat.S_IFREG)
    paths = sorted(modes, key=lambda path: path.split("/"))
    return [Entry(p, modes[p], sizes.get(p, 0), n, 1, 0, 0) for n, p in enumerate(paths)]


def kept(sizes, room=20 * MB):
    return {entry.path: entry.size for entry in salvage.choose(entries(sizes), room)}


@pytest.mark.parametrize(
    "name",
    [
        "node_modules/p{n}/index.js",
        "work/vendor/library/file{n}.py",
        "work/src/part{n}.o",
        "build/CMakeFiles/{n}.dir/depend.txt",
        "trial_{n}/result.json",
        "candidate_{n}.py",
        "{n:x}0f3a.log",
    ],
)
def test_thousands_of_small_files_do_not_crowd_out_an_agents_own(name):
    crowd = {name.format(n=n): 1_500 for n in range(20_000)}
    assert OWN.items() <= kept(OWN | crowd).items()


def test_a_package_folder_is_kept_whole_or_not_at_all():
    small = {f"a/node_modules/{n}.js": MB for n in range(2)}
    large = {f"b/node_modules/{n}.js": MB for n in range(30)}
    assert {path for path, size in kept(small | large).items() if size} == small.keys()


def test_hard_links_count_once():
    names = [Entry(str(n), stat.S_IFREG, 15 * MB, 1, 5, 0, 0) for n in range(5)]
    assert salvage.choose(names, 20 * MB) == names


@given(
    st.dictionaries(
        st.from_regex(r"((a|b|node_modules)/){0,3}[cd][12]\.(py|bin)", fullmatch=True),
        st.integers(0, 10 * MB),
    ),
    st.integers(0, 30 * MB),
)
def test_what_is_kept_fits_and_has_its_folders(sizes, room):
    found = kept(sizes, room)
    assert sum(found.values()) <= room
    assert {path.rpartition("/")[0] for path in found} - {""} <= found.keys()


def test_what_was_left_out_is_told_in_a_few_lines():
    many = {f"out/{n}.log": 1000 for n in range(900)} | {f"{n}/x": n for n in range(100)}
    everything = entries({"out/keep.py": 1, "\udcffbig": 3 * MB, **many})
    chosen = [entry for entry in everything if entry.path in ("out", "out/keep.py")]
    lines = salvage.left_out(everything, chosen).splitlines()
    assert lines[:2] == ["- \ufffdbig (3.0 MB)", "- part of out/ (900 files, 900.0 kB)"]
    assert (len(lines), lines[-1]) == (21, "- 82 other files")
