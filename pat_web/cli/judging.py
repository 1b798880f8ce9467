"""The catalog and the judge, for commands that need no database."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inputs.faults import Fault, InputError
from pat_web import config
from sandbox import open_sandbox
from verifiers.archives import unzipped
from verifiers.catalog import Catalog
from verifiers.importers import load_any
from verifiers.judge import Judge
from verifiers.problem import Problem


def catalog() -> Catalog:
    settings = _settings()
    return Catalog(settings.added_problems, settings.cache_dir)


def judge() -> Judge:
    """Raises SandboxError."""
    settings = _settings()
    sandbox = open_sandbox(settings.sandbox, settings.cache_dir, progress)
    return Judge(sandbox, settings.cache_dir, settings.resources)


@contextmanager
def found(name: str) -> Iterator[Problem]:
    """By its slug, folder or zip. Raises InputError."""
    if not name.lower().endswith(".zip"):
        yield catalog().find(name, Path())
        return
    try:
        source = Path(name).open("rb")  # noqa: SIM115 - only opening it is bad input
    except OSError as error:
        raise InputError([Fault("", f"{name} can't be read: {error.strerror}")]) from None
    with source, unzipped(source, Path(name).name) as folder:
        yield load_any(folder, _settings().cache_dir)


def progress(line: str) -> None:
    print(line, file=sys.stderr)


def harmless(text: str) -> str:
    """Feedback can quote a candidate's output, which must not drive the terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else "\ufffd" for c in text)


def _settings() -> config.Config:
    """With both folders made and closed, since a problem's hidden files are copied into them."""
    settings = config.load()
    settings.make_folders()
    return settings
