"""A project is one commit of a user's repository. Its files are read, and never run here."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from inputs.files import MAX_TEXT_BYTES
from inputs.schemas import validate
from verifiers import commits
from verifiers.config import StarterConfig

_IMPORT = r"^ *(import +[[:alnum:]_., ]+|from +[[:alnum:]_]+)"
_TESTS_AND_BENCHMARKS = ("*test*.py", "*bench*.py", "*perf*.py")  # to git, * matches a / too


@dataclass(frozen=True)
class Project:
    path: Path
    ref: str
    commit: str

    @classmethod
    def at(cls, path: Path, ref: str) -> Self:
        """Return the project as that ref has it, or raise InputError."""
        starter = validate(StarterConfig, {"git": str(path.resolve()), "ref": ref})
        path, commit = commits.resolve(starter, Path())
        return cls(path, ref, commit)

    @cached_property
    def files(self) -> list[str]:
        return commits.tracked(self.path, self.commit)

    @cached_property
    def uncommitted(self) -> list[str]:
        return commits.uncommitted(self.path, self.commit)

    def named(self, pattern: str) -> list[str]:
        """Return the files whose whole path matches that expression."""
        return [name for name in self.files if re.fullmatch(pattern, name)]

    def text(self, name: str) -> str:
        """Return a file's text, which is empty if the file is missing or too large."""
        if name not in self.files:
            return ""
        return commits.text(self.path, self.commit, name, MAX_TEXT_BYTES)

    def imported_by_tests(self) -> set[str]:
        """Return the top-level modules that the tests and benchmarks import."""
        lines = commits.grep(self.path, self.commit, _IMPORT, _TESTS_AND_BENCHMARKS)
        return {name for line in lines for name in re.findall(r"(?:^ *\w+|,) *\b(\w+)", line)}
