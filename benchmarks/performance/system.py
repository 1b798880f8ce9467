"""This module starts a `pat up` for a benchmark, and measures what its processes use."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg

from benchmarks.performance import model
from tests.support import experiments
from tests.support.stack import Stack

COMMANDS = "commands"


class System(Stack):
    def launch(self, url: str, team_size: int, teams: int, **settings: Any) -> int:
        problem = self.folder / "number"
        if not problem.exists():
            experiments.write_problem(problem)
        arms = [{"team_size": team_size, "teams": teams}]
        settings = {"model": model.spec(url), "arms": arms, "time_limit": "30m"} | settings
        return int(experiments.launch(self, str(problem), **settings))

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        sockets = str(self.data_dir / "sockets")
        with psycopg.connect(host=sockets, user="pat", dbname="pat", autocommit=True) as database:
            cursor = database.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def cpu(self) -> Counter[str]:
        """Return the CPU seconds so far by process, with agents' commands and sandboxes apart."""
        used: Counter[str] = Counter()
        for name, pid in {**self.pids(), "supervisor": self.process.pid}.items():
            if name == "postgres":
                for each in family(pid):
                    with suppress(psutil.Error):
                        used[name] += sum(each.cpu_times()[:4])
            else:
                used.update(cpu_of(pid, name))
        return used

    def megabytes(self) -> float:
        """Return the proportional set size of all processes, which counts a shared page once."""
        total = 0
        for each in family(self.process.pid):
            with suppress(psutil.Error):
                total += each.memory_full_info().pss
        return total / 1e6


@contextmanager
def running(**settings: Any) -> Iterator[System]:
    with (
        tempfile.TemporaryDirectory(prefix="pat-bench-") as folder,
        System(Path(folder), DATABASE_URL="", REDIS_URL="", **settings) as system,
    ):
        yield system


def cpu_of(pid: int, name: str) -> dict[str, float]:
    """Return a process's own CPU seconds, and those of the children that it has waited for."""
    times = psutil.Process(pid).cpu_times()
    return {name: times.user + times.system, COMMANDS: times.children_user + times.children_system}


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]
