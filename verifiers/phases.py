"""This module says what a run and its scorer get in each phase, and whether agents can see it."""

import hashlib
import hmac
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from verifiers.problem import INPUT_MOUNT, Problem
from verifiers.verdict import Phase

INPUT, CONFIRM_INPUT = "input", "confirm_input"


@dataclass(frozen=True)
class RunInput:
    mounts: Mapping[str, Path]
    hidden: bool  # the run can read something that agents can't


def run_input(problem: Problem, phase: Phase, cache_dir: Path) -> RunInput:
    """Return a run's input in that phase, or else the sample. Changed data raises DataError."""
    mounts = problem.data_mounts("run", cache_dir)
    names = (CONFIRM_INPUT, INPUT) if phase is Phase.CONFIRM else (INPUT,)
    folders = (problem.folder / name for name in names)
    if folder := next(filter(Path.is_dir, folders), problem.sample):
        mounts[INPUT_MOUNT] = folder
    converses = bool(problem.config.run and problem.config.run.interactive)
    public = public_input(problem, cache_dir).mounts
    return RunInput(mounts, hidden=converses or mounts != public)


def public_input(problem: Problem, cache_dir: Path) -> RunInput:
    """Return the sample and the data that both agents and runs may read, or raise DataError."""
    return RunInput(problem.data_mounts("agent", cache_dir, shared_with="run"), hidden=False)


def run_seed(problem: Problem, seed: int) -> int:
    """Derive the run's 31-bit seed from the problem and the scorer's seed.

    There are few enough seeds to try them all against a plain hash. This one is keyed with the
    problem's files, of which a candidate lacks the settings, the scorer and all that is private.
    """
    digest = hmac.digest(problem.digest, str(seed).encode(), hashlib.sha256)
    return int.from_bytes(digest[:4]) >> 1


def scorers_folder(problem: Problem, phase: Phase, scratch: Path) -> Path:
    """Return the folder to mount at /problem. If it differs by phase, it is made in `scratch`."""
    held_out = problem.folder / CONFIRM_INPUT
    if not held_out.is_dir():
        return problem.folder
    view, absent = scratch / "problem", INPUT if phase is Phase.CONFIRM else CONFIRM_INPUT
    shutil.copytree(
        problem.folder,
        view,
        ignore=lambda folder, _: [absent] if Path(folder) == problem.folder else [],
        copy_function=_link_or_copy,
    )
    if phase is Phase.CONFIRM:
        shutil.copytree(held_out, view / INPUT, copy_function=_link_or_copy)
    return view


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # they lie on different file systems
        shutil.copy2(source, target)
