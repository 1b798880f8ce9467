import os
import stat

import pytest

from inputs.faults import InputError
from pat_web.cli import saving
from sandbox.files import File

FILES = {"a": File(b"new"), "sub/b": File(b"new")}


def write(path, **options):
    with saving.new_file(path, **options) as file:
        file.write(b"new")


def test_a_dangling_link_is_something_of_the_users(tmp_path):
    (tmp_path / "link").symlink_to("gone")
    with pytest.raises(InputError, match=r"link exists.*--force"):
        write(tmp_path / "link", force=False)
    assert [path.name for path in tmp_path.iterdir()] == ["link"]


def test_force_replaces_a_link_and_not_what_it_points_to(tmp_path):
    (tmp_path / "thesis").write_text("mine")
    (tmp_path / "link").symlink_to("thesis")
    write(tmp_path / "link", force=True)
    assert [(tmp_path / name).read_text() for name in ("thesis", "link")] == ["mine", "new"]


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    with (
        pytest.raises(InputError, match="--force"),
        saving.new_file(tmp_path / "out", force=False),
    ):
        (tmp_path / "out").write_text("mine")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "mine")]


def test_work_that_fails_leaves_what_was_there(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(KeyboardInterrupt), saving.new_file(tmp_path / "out", force=True) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "mine")]


def test_a_secret_file_is_closed_to_others_before_its_first_byte(tmp_path):
    (tmp_path / "out").touch(0o666)
    with saving.new_file(tmp_path / "out", force=True, secret=True) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o600


def test_a_replaced_file_is_no_more_open_to_others_than_it_was(tmp_path):
    (tmp_path / "out").touch(0o600)
    write(tmp_path / "out", force=True)
    assert stat.S_IMODE((tmp_path / "out").stat().st_mode) == 0o600


def test_a_named_pipe_is_written_to_without_force(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / "pipe", force=False)
        assert reader.read() == b"new"


@pytest.mark.parametrize("obstacle", ["folder", "file on the way", "link on the way"])
def test_force_writes_nothing_if_something_else_would_have_to_go(tmp_path, obstacle):
    out = tmp_path / "out"
    out.mkdir()
    if obstacle == "folder":
        (out / "sub/b").mkdir(parents=True)
    elif obstacle == "file on the way":
        (out / "sub").write_text("mine")
    else:
        (out / "sub").symlink_to(tmp_path)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(InputError, match="out/sub"):
        saving.save_folder(out, FILES, replaceable=FILES)
    assert set(tmp_path.rglob("*")) == before
