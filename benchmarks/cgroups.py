"""This command measures what a cgroup adds to the cost of a command, beside the watchdog alone.

Start it in a delegated cgroup. The two take turns, so that a change of load falls on both.
"""

import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

from pat_web import config
from sandbox import delegation, environments, open_sandbox
from sandbox.protocol import Command, Sandbox

COMMANDS = 80
ROUNDS = 5


def measure(sandbox: Sandbox, command: Command, at_once: int) -> tuple[float, float, float]:
    """Return a command's milliseconds: of this process's CPU, of its own, and on the clock."""

    def clocks() -> tuple[float, float, float]:
        times = os.times()
        return time.process_time(), times.children_user + times.children_system, time.monotonic()

    before = clocks()
    with ThreadPoolExecutor(at_once) as pool:
        outcomes = list(pool.map(sandbox.run, [command] * COMMANDS))
    worker, own, wall = (1000 * (b - a) / COMMANDS for a, b in zip(before, clocks(), strict=True))
    if failed := [outcome for outcome in outcomes if outcome.exit_code != 0]:
        raise SystemExit(f"A command failed: {failed[0]}")
    return worker, own, wall


def main() -> None:
    cache_dir = config.load().cache_dir
    sandboxes = {"cgroup": open_sandbox("bubblewrap", cache_dir)}
    if sandboxes["cgroup"].enforcement()["memory"] != "cgroup":
        raise SystemExit("No cgroup is delegated to this command. `pat doctor` says why.")
    with patch.dict(os.environ, {delegation.SETTING: "false"}):
        sandboxes["watchdog"] = open_sandbox("bubblewrap", cache_dir)
    print(f"{len(os.sched_getaffinity(0))} cores, with a load of {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory(dir=cache_dir) as folder:
        command = Command("seq 250", Path(folder), environments.prepare(cache_dir), 120)
        for at_once in (1, 20):
            rounds = [
                {name: measure(sandbox, command, at_once) for name, sandbox in sandboxes.items()}
                for _ in range(ROUNDS)
            ]
            for name in sandboxes:
                figures = zip(*(each[name] for each in rounds), strict=True)
                worker, own, wall = map(statistics.median, figures)
                print(
                    f"{at_once} at once, {name}: {worker:.2f} ms of the worker's CPU, "
                    f"{own:.1f} ms of the command's, {wall:.1f} ms on the clock"
                )


if __name__ == "__main__":
    main()
