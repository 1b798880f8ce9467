import shutil
import subprocess
from pathlib import Path

import pytest

from sandbox import conda
from sandbox.conda import find_program, install
from sandbox.protocol import SandboxError


def test_a_program_on_path_is_preferred(tmp_path):
    assert find_program("sh", "bash", tmp_path) == Path(shutil.which("sh"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("folder", ["a space", "long/" * 60], ids=["space", "long"])
def test_a_missing_program_is_installed_once(tmp_path, cache_dir, monkeypatch, folder):
    cache = tmp_path / folder
    cache.mkdir(parents=True)
    (cache_dir / "conda").mkdir(parents=True, exist_ok=True)
    (cache / "conda").symlink_to(cache_dir / "conda")  # Spares a download.
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    messages = []
    program = find_program("gawk", "gawk", cache, messages.append)
    # gawk finds this library only through the path that was written into it.
    script = """@include "ord"\nBEGIN { print ord("*") }"""
    assert subprocess.check_output([program, script]) == b"42\n"
    assert find_program("gawk", "gawk", cache, messages.append) == program
    assert len(messages) == 1


def test_a_package_that_cannot_be_had_is_named(cache_dir):
    with pytest.raises(SandboxError, match=r"(?s)bash.*9999.*Check the packages' names"):
        install(["bash=9999"], cache_dir)


@pytest.mark.heavy
@pytest.mark.parametrize(("numpy", "expected"), [("numpy", "2.0."), ("numpy=2.2", "2.2.")])
def test_room_is_left_for_a_package_if_it_can_be_had(cache_dir, monkeypatch, numpy, expected):
    chosen = {}

    def install(records, *places):
        chosen.update({record.name.normalized: str(record.version) for record in records})

    monkeypatch.setattr(conda, "_install", install)
    conda.populate(Path(), ["python=3.12", numpy], cache_dir, seen_at=Path(), room_for="numba=0.60")
    assert chosen["numpy"].startswith(expected)
    assert "numba" not in chosen
