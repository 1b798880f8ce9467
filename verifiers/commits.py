"""This module takes one commit from a user's repository, which git on the host only reads."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from inputs.faults import InputError
from inputs.text import decode
from sandbox.files import File, place, remove
from verifiers.config import StarterConfig

FOLDER = "repository"  # in a prepared problem: the objects of one commit
GIT_SECONDS = 300

_SIGNATURE = "pat <pat@localhost> 0 +0000"


def resolve(starter: StarterConfig, relative_to: Path) -> tuple[Path, str]:
    """Return the repository's folder and the commit that its ref names, or raise InputError."""
    path = relative_to / os.path.expanduser(starter.git)  # noqa: PTH111 - that one can raise
    if _git(path, "rev-parse", "--show-prefix").strip():
        raise _refusal(f"{path} is a folder inside a repository. Give the repository's top")
    if _git(path, "rev-parse", "--show-object-format").strip() == "sha256":
        raise _refusal(f"{path} names its objects by SHA-256, which pat does not support")
    ref = ("rev-parse", "--verify", "--end-of-options", f"{starter.ref}^{{commit}}")
    return path, _git(
        path, *ref, remedy=f'Check that "{starter.ref}" is a branch, tag or commit'
    ).strip()


def export(path: Path, commit: str, problem_folder: Path) -> None:
    """Copy a commit, without its history, into a problem's folder, or raise InputError."""
    packs = problem_folder / FOLDER / "pack"
    packs.mkdir(parents=True)
    objects = _git(path, "rev-list", "--objects", "--no-object-names", "--no-walk", commit)
    with (packs / "starter.pack").open("wb") as pack:
        _git(path, "pack-objects", "-q", "--threads=1", "--stdout", given=objects, to=pack.fileno())
    _git(packs, "index-pack", "starter.pack")


def tracked(path: Path, commit: str) -> list[str]:
    return _git(path, "ls-tree", "-rz", "--name-only", commit).split("\0")[:-1]


def exported(problem_folder: Path, commit: str) -> list[str]:
    """Return the paths in the commit that a prepared problem holds, or raise InputError."""
    with _reading(problem_folder / FOLDER) as scratch:
        return tracked(scratch, commit)


def leave_out(problem_folder: Path, commit: str, paths: Sequence[str]) -> str:
    """Replace the exported commit by one without those paths, and return its hash.

    No object that only those paths needed is left. The same commit and paths give the same result.
    """
    objects = problem_folder / FOLDER
    with _reading(objects) as scratch:
        _git(scratch, "read-tree", commit)
        removals = "".join(f"0 {'0' * 40}\t{path}\0" for path in paths)
        _git(scratch, "update-index", "-z", "--index-info", given=removals)
        tree = _git(scratch, "write-tree").strip()
        body = f"tree {tree}\nauthor {_SIGNATURE}\ncommitter {_SIGNATURE}\n\nThe start\n"
        clean = _git(scratch, "hash-object", "-w", "-t", "commit", "--stdin", given=body).strip()
        export(scratch, clean, scratch / "clean")
        remove(objects)
        shutil.move(scratch / "clean" / FOLDER, objects)
    return clean


def text(path: Path, commit: str, name: str, max_bytes: int) -> str:
    """Return the text of a file in the commit, or "" if it is larger than that or is no file."""
    _, kind, blob, size = _git(path, "ls-tree", "-l", commit, "--", f":(literal){name}").split()[:4]
    if kind != "blob" or int(size) > max_bytes:
        return ""
    return decode(os.fsencode(_git(path, "cat-file", "blob", blob)))


def grep(path: Path, commit: str, pattern: str, globs: Sequence[str]) -> list[str]:
    """Return each match of the expression in those files of the commit."""
    options = ("-hoIE", "--no-color", "--no-line-number", "--no-column")
    return _git(path, "grep", *options, pattern, commit, "--", *globs, fine=(0, 1)).splitlines()


def uncommitted(path: Path, commit: str) -> list[str]:
    """Return the files of the checkout that the commit lacks, but for those that git ignores."""
    if _git(path, "rev-parse", "--is-inside-work-tree").strip() != "true":
        return []
    listing = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    present = _git(path, "-c", "core.fsmonitor=", *listing).split("\0")[:-1]
    return sorted(set(present) - set(tracked(path, commit)))


def hints_to_commit(names: Iterable[str], ref: str) -> list[str]:
    return [
        f"{name} is not committed in {ref}, and pat takes only that commit. "
        f"Commit it: git add {shlex.quote(name)} && git commit"
        for name in names
    ]


def named_by(commands: Iterable[str | None], files: Iterable[str]) -> list[str]:
    """Return the files that these commands name, by path or as a module of Python."""
    words = set(re.findall(r"[\w./-]+", " ".join(filter(None, commands))))
    paths = {p for w in words for p in (w.removeprefix("./"), f"{w.replace('.', '/')}.py")}
    return [name for name in files if name in paths]


@contextmanager
def _reading(objects: Path) -> Iterator[Path]:
    """Yield an empty temporary repository that can read those objects."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        _git(scratch, "init", "-q", "--template=", "--object-format=sha1")
        place(scratch, {".git/objects/info/alternates": File(bytes(objects.absolute()))})
        yield scratch


def _git(
    path: Path,
    *arguments: str,
    given: str = "",
    to: int = subprocess.PIPE,
    remedy: str = "",
    fine: Sequence[int] = (0,),
) -> str:
    ours = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "-C", path, *arguments],
            input=os.fsencode(given),
            stdout=to,
            stderr=subprocess.PIPE,
            env=ours,
            timeout=GIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise _refusal(f"needs git on this machine, which did not run: {error}") from None
    if done.returncode not in fine:
        complaint = done.stderr.decode(errors="replace").strip()
        raise _refusal(f"git can't read {path}: {complaint}. {remedy}".strip())
    return os.fsdecode(done.stdout or b"")  # a path must come back byte for byte


def _refusal(message: str) -> InputError:
    return InputError(message, field="starter")
