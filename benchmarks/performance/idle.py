"""This part measures what an idle `pat up` costs, and how soon it and `pat --help` answer."""

import statistics
import time
from collections.abc import Iterator

from benchmarks.performance import system
from benchmarks.performance.figures import Figure

SECONDS = 20


def measure() -> Iterator[Figure]:
    began = time.monotonic()
    with system.running() as pat:
        yield Figure("pat up, with a new data folder", time.monotonic() - began, "s")
        time.sleep(3)
        before = pat.cpu()
        time.sleep(SECONDS)
        yield Figure("CPU, of one core", (pat.cpu() - before).total() / SECONDS * 100, "%", 2)
        yield Figure("memory", pat.megabytes(), "MB", 300)
        took = []
        for _ in range(7):
            began = time.monotonic()
            pat.pat("--help").check_returncode()
            took.append(time.monotonic() - began)
        yield Figure("pat --help, median", statistics.median(took), "s", 0.3)
