"""This command runs agents against mock providers, and compares pat's record with their bills.

Everything runs on loopback, in a data folder of its own. It exits with 1 if a target is missed.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.bill import trials
from benchmarks.bill.providers import PROVIDERS
from tests.support.stack import Stack

ROOMY_CAP = 0.25  # dollars for each step
TIGHT_CAP = 0.025
# Each trial has a provider, a cap, and the way in which its run should end.
TRIALS = {name: (name, ROOMY_CAP, "completed") for name in PROVIDERS}
TRIALS["capped"] = ("anthropic", TIGHT_CAP, "max_cost")
ROW = "{:<11}{:>7}{:>12}{:>7}{:>7}{:>9}{:>13}{:>13}{:>8}{:>8}  {}"
COLUMNS = ("steps", "compactions", "empty", "dearer", "cap", "billed", "recorded", "cached", "time")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.bill", description=__doc__)
    parser.add_argument("trials", nargs="*", help=f"of {', '.join(TRIALS)}; all by default")
    parser.add_argument("--agents", type=int, default=trials.Size.agents)
    parser.add_argument("--steps", type=int, default=trials.Size.steps, help="of each agent")
    options = parser.parse_args()
    if unknown := set(options.trials) - set(TRIALS):
        parser.error(f"There is no trial {min(unknown)!r}. The trials are: {', '.join(TRIALS)}.")
    if not (options.agents in range(2, 201, 2) and 100 <= options.steps <= 1_000):
        parser.error("--agents is an even number up to 200, and --steps goes from 100 to 1000.")
    size = trials.Size(options.agents, options.steps)
    with (
        tempfile.TemporaryDirectory(prefix="pat-bill-") as folder,
        Stack(Path(folder), DATABASE_URL="", REDIS_URL="") as stack,
    ):
        problem = trials.add_problem(stack)
        print(ROW.format("trial", *COLUMNS, "misses"))
        misses = [_try(stack, problem, name, size) for name in options.trials or TRIALS]
    sys.exit(any(misses))


def _try(stack: Stack, problem: str, name: str, size: trials.Size) -> list[str]:
    provider, for_a_step, ending = TRIALS[name]
    began = time.monotonic()
    trial = trials.run(stack, problem, provider, size, for_a_step * size.agents * size.steps)
    account, misses = trial.account, trial.misses
    if trial.result["stop_reason"] != ending:
        misses.append(f"the run ended with {trial.result['stop_reason']}")
    if ending == "completed" and trial.steps < size.agents * size.steps:
        misses.append("agents ended early")
    if provider == "anthropic" and trial.hit_rate < trials.LEAST_HIT_RATE:
        misses.append("too little came from the cache")
    counts = (trial.steps, account.compactions, account.empty_replies, account.dearer_calls)
    dollars = (f"${trial.cap:,.0f}", f"${trial.billed:,.6f}", f"${trial.result['cost']:,.6f}")
    rest = (f"{trial.hit_rate:.1%}", f"{time.monotonic() - began:.0f} s", "; ".join(misses))
    print(ROW.format(name, *counts, *dollars, *rest), flush=True)
    return misses


if __name__ == "__main__":
    main()
