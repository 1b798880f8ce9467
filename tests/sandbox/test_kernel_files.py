from pathlib import Path

import pytest

from sandbox import kernel_files


@pytest.mark.parametrize("name", ["link/b", "link/b/..", "link/missing", "a b"])
def test_a_path_is_resolved_as_pathlib_does_it(tmp_path, monkeypatch, name):
    (tmp_path / "a b/b").mkdir(parents=True)
    (tmp_path / "link").symlink_to("a b")
    monkeypatch.chdir(tmp_path)
    assert kernel_files.resolved(Path(name)) == str(Path(name).resolve())
