"""Each copy of a problem keeps a record of what pat knows about it beyond its files."""

from pathlib import Path
from typing import Self

from inputs.faults import InputError
from inputs.schemas import Strict
from sandbox.files import File, Files
from verifiers.data import Dataset

SOURCES_FILE = ".sources.json"


class Sources(Strict):
    commit: str = ""  # of the user's repository
    data: dict[str, Dataset] = {}
    public_sample: bool = False  # if false, sample/ belongs to the scorer alone
    same_output: bool = False  # the starter's output was tried, and is fit to compare with

    # These secret files were found in the problem's folder, its commit and each dataset.
    left_out: tuple[str, ...] = ()
    left_out_of_commit: tuple[str, ...] = ()
    left_out_of_data: dict[str, tuple[str, ...]] = {}
    clean_commit: str = ""  # `commit` without them, if it held any
    kept: tuple[str, ...] = ()  # files with secrets' names that [prepare] made or a task names

    @property
    def starting_commit(self) -> str:
        """Return the commit that agents start from, whose objects a prepared problem holds."""
        return self.clean_commit or self.commit

    def replace(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def files(self) -> Files:
        """Return the record as a file, or no file if there is nothing to record."""
        stated = self.model_dump(exclude_defaults=True).keys()
        text = self.model_dump_json(include={"commit", "data", *stated})
        return {SOURCES_FILE: File(text.encode())} if stated else {}


def sources_in(folder: Path) -> Sources:
    """Read a folder's record, if it has one. Raise InputError if the record is damaged."""
    path = folder / SOURCES_FILE
    try:
        return Sources.model_validate_json(path.read_bytes()) if path.exists() else Sources()
    except (OSError, ValueError):
        damaged = f"{path} is pat's own record, and can't be read. Delete it"
        raise InputError(damaged) from None
