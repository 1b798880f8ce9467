"""This module starts a `pat up` for a benchmark, and measures what its processes use."""

import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import psutil
import psycopg

from benchmarks.performance import model
from tests.support import experiments
from tests.support.stack import PAT, Stack

COMMANDS = "commands"
UNINDEXED = """
    SELECT (SELECT max(id) FROM teams_step) / 4096 + (SELECT max(id) FROM forum_post) / 4096
        - count(*) FROM teams_searchsegment WHERE "end" = (number + 1) * 4096"""


class System(Stack):
    def __init__(self, folder: Path, **settings: Any) -> None:
        super().__init__(folder, **settings)
        self._machines: list[int] = []

    @contextmanager
    def machine(self) -> Iterator[subprocess.Popen[bytes]]:
        """Add a `pat worker` for agents, which has a data folder of its own."""
        sockets = self.data_dir / "sockets"
        settings = self.env | {
            "PAT_DATA_DIR": str(self.folder / f"machine-{len(self._machines)}"),
            "DATABASE_URL": f"postgresql://pat@/pat?host={sockets}",
            "REDIS_URL": f"unix://{sockets}/redis.sock",
            "PAT_SECRET_KEY": (self.data_dir / "secret_key").read_text(),
        }
        command = [*PAT, "worker", "--role", "agents"]
        with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE) as process:
            self._machines.append(process.pid)
            try:
                assert process.stdout
                assert b"has joined" in process.stdout.readline()
                yield process
            finally:
                if process.pid in self._machines:
                    self.kill(family(process.pid))  # a stop would carry all its workspaces

    def kill(self, processes: list[psutil.Process]) -> None:
        """Kill an added machine, given as the family of its `pat worker`."""
        self._machines.remove(processes[0].pid)
        for each in processes:
            with suppress(psutil.Error):
                each.kill()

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

    def number(self, sql: str) -> float:
        return float(self.query(sql)[0][0])

    def wait_for_index(self, seconds: float = 1_800) -> None:
        """Wait until the reconciler has built every full segment of the search's index."""
        deadline = time.monotonic() + seconds
        while self.number(UNINDEXED):
            if time.monotonic() > deadline:
                raise SystemExit(f"The search's index was not built:\n{self.log()}")
            time.sleep(1)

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
        for pid in self._machines:
            for each in family(pid):
                with suppress(psutil.Error):
                    used["machines"] += sum(each.cpu_times()[:4])
        return used

    def megabytes(self) -> float:
        """Return the proportional set size of all processes, which counts a shared page once."""
        total = 0
        for each in chain.from_iterable(map(family, [self.process.pid, *self._machines])):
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
