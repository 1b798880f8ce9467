"""This module finds which of a workspace's files its agent would hand in."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from sandbox.files import File, FilesError, matches
from sandbox.protocol import SandboxError
from sandbox.trees import Entry
from teams.runtime.judge import local_judge
from verifiers.config import PATCH_FILE
from verifiers.problem import Problem

_HEADER = re.compile(rb"^diff --git (.+)$", re.MULTILINE)


def solution_paths(problem: Problem, folder: Path, entries: Sequence[Entry]) -> set[str]:
    """Return the solution's paths. A repository has those in its patch, or none if that fails."""
    if not problem.config.starter:
        return {entry.path for entry in entries if matches(entry.path, problem.config.solution)}
    try:
        patch = local_judge().solution_in(problem, folder)[PATCH_FILE]
    except (FilesError, SandboxError):
        return set()
    return patched_paths(patch)


def patched_paths(patch: File) -> set[str]:
    return {_path(header) for header in _HEADER.findall(patch.content)}


def _path(header: bytes) -> str:
    """The patch has no renames, so a header is `a/PATH b/PATH`, with both quoted or neither."""
    name = header[len(header) // 2 + 1 :]
    if name.startswith(b'"'):
        name = name[1:-1].decode("unicode_escape").encode("latin-1")
    return os.fsdecode(name.removeprefix(b"b/"))
