"""This command measures schedules in real runs of the `search` harness, with no language model.

Everything runs on loopback, in a data folder of its own. It exits with 1 if a record is unsound or
a killed run departs from the rule. A schedule that loses is a result, and no failure.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.schedules import crashes, report, runs
from benchmarks.schedules.plans import PROBLEMS, plans

MOST = 1_000  # batches of an arm, or trials


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.schedules", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    arms = list(plans(PROBLEMS[0]))
    run = commands.add_parser(
        "run", help="run the batches that a folder lacks, and keep them there"
    )
    run.add_argument("folder", type=Path)
    run.add_argument("--problems", nargs="+", choices=PROBLEMS, default=PROBLEMS)
    run.add_argument("--arms", nargs="+", choices=arms, default=arms)
    run.add_argument("--batches", type=_count, help="of each arm, in place of its own number")
    show = commands.add_parser("report", help="print what each schedule was worth")
    show.add_argument("folder", type=Path)
    crash = commands.add_parser("crash", help="kill halving runs at their marks")
    crash.add_argument("--trials", type=_count, default=2, help="by steps, and as many by time")
    options = parser.parse_args()
    match options.command:
        case "run":
            if options.folder.is_file():
                parser.error(f"{options.folder} is a file. Name a folder.")
            runs.fill(options.folder, options.problems, options.arms, options.batches)
        case "report":
            sys.exit(not report.show(options.folder))
        case "crash":
            sys.exit(not crashes.check(options.trials))


def _count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= MOST):
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 to {MOST}, not {text!r}")
    return int(text)


if __name__ == "__main__":
    main()
