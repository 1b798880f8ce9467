import io
import os
import re
import stat
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pat_web.local.supervisor import Program, tethered
from sandbox import tarballs, trees
from sandbox.files import FilesError
from tests.support.folders import described

NAMES = st.sampled_from([b"a", b"b", b".git", b"\xff\xfe", "né".encode(), b"x\ny", b"n" * 255])
THINGS = st.tuples(
    st.lists(NAMES, min_size=1, max_size=4),
    st.sampled_from(["file", "folder", "link", "hard link", "pipe"]),
    st.binary(max_size=600),
    st.integers(0, 0o77).map(lambda others: 0o700 | others),
)


def archived(root):
    stream = io.BytesIO()
    tarballs.write(stream, root, trees.survey(root))
    return stream.getvalue()


def carried(source, target):
    tarballs.extract(io.BytesIO(archived(source)), target)
    return target


@pytest.fixture
def source(tmp_path):
    (tmp_path / "source").mkdir()
    return tmp_path / "source"


@settings(max_examples=60)
@given(st.lists(THINGS, max_size=12))
def test_any_tree_comes_back_as_it_was(things):
    with tempfile.TemporaryDirectory() as scratch:
        source, files, taken = Path(scratch, "source"), [], set()
        source.mkdir()
        for names, kind, content, mode in things:
            path = source.joinpath(*map(os.fsdecode, names))
            if os.path.lexists(path) or taken & set(path.parents):
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if kind == "folder":
                path.mkdir(mode)
                continue
            taken.add(path)
            if kind == "link":
                path.symlink_to(os.fsdecode(content.replace(b"\0", b"") or b"/"))
            elif kind == "pipe":
                os.mkfifo(path, mode)
            elif kind == "hard link" and files:
                path.hardlink_to(files[-1])
            else:
                path.write_bytes(content)
                path.chmod(mode)
                files.append(path)
        assert described(carried(source, Path(scratch, "target"))) == described(source)


def test_times_are_kept_so_that_make_builds_nothing_again(source, tmp_path):
    for name, moment in (("main.c", 1000.25), ("main.o", 1000.5)):
        (source / name).touch()
        os.utime(source / name, (moment, moment))
    target = carried(source, tmp_path / "target")
    assert [path.stat().st_mtime for path in sorted(target.iterdir())] == [1000.25, 1000.5]


def test_a_link_is_stored_as_a_link_and_never_followed(source, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("ZEBRA")
    (source / "folder").symlink_to(tmp_path / "outside")
    (source / "file").symlink_to(tmp_path / "outside/secret")
    with tarfile.open(fileobj=io.BytesIO(archived(source))) as archive:
        assert {each.name: each.issym() for each in archive} == {"file": True, "folder": True}


def test_what_becomes_a_link_after_the_survey_is_passed_over(source, tmp_path):
    for folder in (source / "folder", tmp_path / "outside"):
        folder.mkdir()
        (folder / "secret").write_text("ZEBRA")
    (source / "file").write_text("plain")
    entries = trees.survey(source)
    (source / "folder").rename(tmp_path / "away")
    (source / "folder").symlink_to(tmp_path / "outside")
    (source / "file").unlink()
    (source / "file").symlink_to(tmp_path / "outside/secret")
    stream = io.BytesIO()
    tarballs.write(stream, source, entries)
    with tarfile.open(fileobj=io.BytesIO(stream.getvalue())) as archive:
        assert archive.getnames() == ["folder"]


@pytest.mark.parametrize("name", ["link/planted", "../outside/planted", "{outside}/planted"])
def test_nothing_is_extracted_outside_the_folder(tmp_path, name):
    outside, stream = tmp_path / "outside", io.BytesIO()
    outside.mkdir()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(outside)
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo(name.format(outside=outside)))
    with pytest.raises(FilesError):
        tarballs.extract(io.BytesIO(stream.getvalue()), tmp_path / "target")
    assert list(outside.iterdir()) == []


def test_no_file_comes_back_with_its_owners_rights(source, tmp_path):
    (source / "program").touch()
    (source / "program").chmod(0o6755)
    assert stat.S_IMODE((carried(source, tmp_path / "t") / "program").stat().st_mode) == 0o755


def test_holes_and_hard_links_take_no_more_room_than_they_did(source, tmp_path):
    with (source / "sparse").open("wb") as file:
        file.seek(30 * 10**6)
        file.write(b"middle")
        file.truncate(60 * 10**6)
    (source / "0").write_bytes(os.urandom(10**6))
    for number in range(1, 30):
        (source / str(number)).hardlink_to(source / "0")
    assert len(archived(source)) < 2 * 10**6
    target = carried(source, tmp_path / "target")
    assert described(target) == described(source)
    assert 10**6 < trees.size_on_disk(target) < 2 * 10**6


def test_what_the_agent_made_unreadable_is_carried_by_a_host_that_is_not_root(source, tmp_path):
    (source / "shut").mkdir()
    (source / "shut/file").write_text("kept")
    (source / "shut/file").chmod(0)
    (source / "shut").chmod(0)
    script = f"""
import io, pathlib
from sandbox import tarballs, trees
source, stream = pathlib.Path({str(source)!r}), io.BytesIO()
tarballs.write(stream, source, trees.survey(source))
tarballs.extract(io.BytesIO(stream.getvalue()), source.with_name("target"))
"""
    host = Program("host", [sys.executable, "-c", script], re.compile(""), refuses_root=True)
    subprocess.run(tethered(host), check=True)
    assert stat.S_IMODE((source / "shut/file").stat().st_mode) == 0
    for path in (tmp_path / "target/shut", tmp_path / "target/shut/file"):
        assert stat.S_IMODE(path.stat().st_mode) == 0
        path.chmod(0o700)
    assert path.read_text() == "kept"


def test_a_path_longer_than_the_system_takes_is_carried(source, tmp_path):
    name = "d" * 200
    script = f"for i in $(seq 30); do mkdir {name}; cd {name}; done; echo deep > file"
    subprocess.run(["bash", "-c", script], cwd=source, check=True)
    deepest = trees.survey(carried(source, tmp_path / "target"))[-1]
    assert (deepest.path, deepest.size) == (f"{name}/" * 30 + "file", 5)


def test_an_archive_replaces_and_deletes_what_the_folder_holds(source, tmp_path):
    target = tmp_path / "target"
    for name in ("now a file/inner", "now a folder", "deleted/inner", "untouched", "changed"):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_text("old")
    (source / "now a folder").mkdir()
    for name in ("now a file", "changed"):
        (source / name).write_text("new")
    stream = io.BytesIO()
    tarballs.write(stream, source, trees.survey(source), deleted=["deleted", "deleted/inner"])
    tarballs.extract(io.BytesIO(stream.getvalue()), target)
    (source / "untouched").write_text("old")
    assert described(target) == described(source)


def test_an_archive_that_was_cut_short_is_refused(source, tmp_path):
    (source / "file").write_bytes(os.urandom(50_000))
    for end in (0, 30_000, -4):
        with pytest.raises(FilesError, match="damaged"):
            tarballs.extract(io.BytesIO(archived(source)[:end]), tmp_path / str(end))
