import errno
import os
import shlex
import subprocess
import sys

import pytest

from sandbox import namespaces, open_sandbox
from sandbox.bubblewrap import Bubblewrap
from sandbox.protocol import Command, SandboxError


def test_an_unknown_sandbox_is_refused(tmp_path):
    with pytest.raises(SandboxError, match=r"'none'.*bubblewrap"):
        open_sandbox("none", tmp_path)


def test_forbidden_user_namespaces_get_the_remedy(tmp_path, monkeypatch):
    bwrap = tmp_path / "bwrap"
    bwrap.write_text(
        "#!/bin/sh\necho --disable-userns\necho 'setting up uid map: denied' >&2\nexit 1\n"
    )
    bwrap.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(namespaces, "_SETTINGS", tmp_path)
    with pytest.raises(SandboxError, match=r"(?s)uid map.*AppArmor.*apparmor_parser") as raised:
        open_sandbox("bubblewrap", tmp_path)
    assert str(bwrap) in str(raised.value)


def test_the_remedy_is_for_the_setting_that_forbids_them(tmp_path, monkeypatch):
    (tmp_path / "user").mkdir()
    (tmp_path / "user/max_user_namespaces").write_text("0\n")
    monkeypatch.setattr(namespaces, "_SETTINGS", tmp_path)
    remedy = namespaces.remedy(tmp_path)
    assert ("max_user_namespaces=15000" in remedy, "AppArmor" in remedy) == (True, False)


def test_where_user_namespaces_are_really_off_the_error_says_what_works_without_root(cache_dir):
    off = [Bubblewrap(cache_dir).program, "--unshare-user", "--disable-userns", "--bind", "/", "/"]
    source = f"import sandbox, pathlib; sandbox.open_sandbox('bubblewrap', pathlib.{cache_dir!r})"
    said = subprocess.run(
        [*off, "--dev", "/dev", sys.executable, "-c", source], capture_output=True, text=True
    ).stderr
    assert "It needs user namespaces" in said
    assert "PAT_SANDBOX=docker" in said


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("shmget(0, 4096, 0o600)", errno.ENOSYS),
        ("ptrace(0, 0, 0, 0)", errno.EPERM),
        ("fallocate(-1, 0, 0, 1)", errno.EOPNOTSUPP),
        ("socket(17, 3, 0)", errno.EAFNOSUPPORT),
    ],
)
def test_filtered_system_calls_fail(cache_dir, environment, tmp_path, call, error):
    source = f"import ctypes as c; print(c.CDLL(None, use_errno=True).{call}, c.get_errno())"
    command = Command(f"python -c {shlex.quote(source)}", tmp_path, environment, 60)
    assert open_sandbox("bubblewrap", cache_dir).run(command).output == f"-1 {error}\n"
