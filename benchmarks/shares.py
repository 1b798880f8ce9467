"""This command measures how busy commands share the CPU with other programs and with a scorer.

Each case keeps every core busy for a few seconds, and then stops by itself.
"""

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pat_web import config
from sandbox import environments, open_sandbox
from sandbox.protocol import Command, Limits

SECONDS = 3
# It prints the part of a core that it got, in a window that all the others share.
SPIN = f"""
import sys, time
begin = float(sys.argv[1])
time.sleep(max(begin - time.time(), 0))
before = time.process_time()
while time.time() < begin + {SECONDS}:
    pass
print((time.process_time() - before) / {SECONDS})
"""


def measure(programs: int, commands: int, scorers: int) -> dict[str, float]:
    """Return the mean part of a core that each kind gets, with so many of each at work."""
    settings = config.load()
    sandbox = open_sandbox(settings.sandbox, settings.cache_dir)
    environment = environments.prepare(settings.cache_dir)
    arguments = ["-S", "-c", SPIN, str(time.time() + 4 + commands / 4)]

    def spin(kind: str) -> float:
        if kind == "program":
            line = [sys.executable, *arguments]
            return float(subprocess.check_output(line, start_new_session=True))
        with tempfile.TemporaryDirectory(dir=settings.cache_dir) as folder:
            script, background = shlex.join(["python", *arguments]), kind == "command"
            command = Command(
                script, Path(folder), environment, 120, Limits(cpus=1), background=background
            )
            return float(sandbox.run(command).output)

    kinds = ["program"] * programs + ["command"] * commands + ["scorer"] * scorers
    with ThreadPoolExecutor(len(kinds)) as pool:
        shares = list(zip(kinds, pool.map(spin, kinds), strict=True))
    return {
        kind: statistics.mean(share for each, share in shares if each == kind)
        for kind in dict.fromkeys(kinds)
    }


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    print(f"{cores} cores, with a load of {os.getloadavg()[0]:.1f}")
    for case in ((2 * cores, cores, 0), (2 * cores, 4 * cores, 0), (0, 12 * cores, 1)):
        shares = ", ".join(f"a {kind} {share:.1%}" for kind, share in measure(*case).items())
        print("{} programs, {} commands, {} scorers:".format(*case), shares, "of a core")


if __name__ == "__main__":
    main()
