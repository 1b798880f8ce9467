"""What pat knows of a problem beyond its files. The record is kept with each copy."""

from pathlib import Path
from typing import Self

from inputs.faults import Fault, InputError
from inputs.schemas import Strict
from sandbox.files import File, Files
from verifiers.data import Dataset

SOURCES_FILE = ".sources.json"


class Sources(Strict):
    commit: str = ""  # of the user's repository
    data: dict[str, Dataset] = {}
    public_sample: bool = False  # in a stored problem, sample/ is otherwise the scorer's own
    same_output: bool = False  # the starter's output was tried, and is fit to compare with

    # The usual files of secrets that were found in its folder, its commit and each dataset.
    left_out: tuple[str, ...] = ()
    left_out_of_commit: tuple[str, ...] = ()
    left_out_of_data: dict[str, tuple[str, ...]] = {}
    clean_commit: str = ""  # `commit` without them, if it held any
    kept: tuple[str, ...] = ()  # with such names, but made by [prepare] or named by a task

    @property
    def starting_commit(self) -> str:
        """Agents start from this commit, and a prepared problem holds its objects."""
        return self.clean_commit or self.commit

    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def files(self) -> Files:
        """A problem with nothing to record has no such file."""
        stated = self.model_dump(exclude_defaults=True).keys()
        text = self.model_dump_json(include={"commit", "data", *stated})
        return {SOURCES_FILE: File(text.encode())} if stated else {}


def sources_in(folder: Path) -> Sources:
    """Raises InputError."""
    path = folder / SOURCES_FILE
    try:
        return Sources.model_validate_json(path.read_bytes()) if path.exists() else Sources()
    except (OSError, ValueError):
        damaged = f"{path} is pat's own record, and can't be read. Delete it"
        raise InputError([Fault("", damaged)]) from None
