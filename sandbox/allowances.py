"""An allowance lets several commands run at once, and keep to one set of limits between them.

A command is charged for its own memory and processes, and for those of the commands that were
given their shares before it. So when together they use too much, the youngest gives way.
"""

import itertools
from collections import Counter
from dataclasses import dataclass
from pathlib import Path


class Allowance:
    def __init__(self) -> None:
        self.roots: dict[int, Path] = {}
        """Each running command's file system is here, under the rank of its share."""
        self.cpus: Counter[int] = Counter()
        """This counts the running commands on each CPU. A new one joins them there."""
        self._ranks = itertools.count()

    def share(self) -> "Share":
        """Return the share for one more command."""
        return Share(self, next(self._ranks))


@dataclass(frozen=True)
class Share:
    allowance: Allowance
    rank: int

    def enter(self, root: Path) -> None:
        self.allowance.roots[self.rank] = root

    def leave(self) -> None:
        self.allowance.roots.pop(self.rank, None)

    def elders(self) -> list[Path]:
        """Return the file systems of the running commands that came before this one."""
        return [root for rank, root in self.allowance.roots.copy().items() if rank < self.rank]
