"""This command scores untouched code again and again, to show how far from 1 its scores fall.

It makes no load of its own. Run it while the machine does other work.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from pat_web.cli import judging
from sandbox.files import File, place
from verifiers.problem import load

SETTINGS = """title = "Untouched"
solution = ["work.py"]
[run]
command = "python -S work.py"
baseline = true
resources = ["core"]
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.timing_noise", description=__doc__)
    parser.add_argument("--scorings", type=int, default=10)
    parser.add_argument("--millions", type=int, default=3, help="of squares that a run adds up")
    options, judge = parser.parse_args(), judging.judge()
    work = f"print(sum(n * n for n in range({options.millions * 10**6})))"
    texts = {"problem.toml": SETTINGS, "statement.md": "Faster.", "starter/work.py": work}
    with tempfile.TemporaryDirectory() as folder:
        place(Path(folder), {path: File(text.encode()) for path, text in texts.items()})
        problem = judge.prepared(load(Path(folder)))
    scores, seconds = [], []
    for _ in range(options.scorings):
        found = judge.judge(problem, problem.starter_solution())
        scores += [] if found.score is None else [found.score]
        seconds.append(found.seconds)
        load_now = os.getloadavg()[0]
        print(f"load {load_now:.1f}, {found.seconds:.0f} s: {found.feedback}", flush=True)
    if scores:
        print(
            f"{len(scores)} of {options.scorings} scored, {min(scores):.3f} to {max(scores):.3f},"
        )
        print(f"in a median of {statistics.median(seconds):.0f} s, on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
