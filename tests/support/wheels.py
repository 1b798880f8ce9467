"""pat's wheel is built and installed once in a test run, with no development packages."""

import os
import subprocess
import sys
from pathlib import Path

from sandbox.cache import build_once
from tests.support.clusters import SHARED_FOLDER
from tests.support.stack import Stack

ROOT = Path(__file__).parents[2]


def built():
    (wheel,) = _folder().glob("dist/*.whl")
    return wheel


def python():
    return _folder() / "venv/bin/python"


def stack(folder, **settings):
    """Return a stack that is not started, whose `pat` is the wheel's."""
    installed = Stack(folder, command=[str(python().with_name("pat"))], **settings)
    installed.env.pop("PYTHONPATH", None)
    installed.env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles all its imports
    return installed


def output_of(*command):
    index = os.environ.get("PIP_INDEX_URL")
    env = {"UV_SYSTEM_CERTS": "1"} | ({"UV_DEFAULT_INDEX": index} if index else {}) | os.environ
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def _folder():
    return build_once(Path(os.environ[SHARED_FOLDER]) / "wheel", _install)


def _install(folder):
    """The wheel is built from the source archive, which must therefore be whole too."""
    _uv("build", "--python", sys.executable, "--out-dir", folder / "dist")
    (wheel,) = folder.glob("dist/*.whl")
    _uv("venv", "--python", sys.executable, folder / "venv")
    _uv("pip", "install", "--python", folder / "venv", "--constraint", "requirements.txt", wheel)


def _uv(*arguments):
    output_of(sys.executable, "-m", "uv", *arguments)
