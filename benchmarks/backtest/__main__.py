"""This command judges the backtest's advice on fresh simulated teams, and times `pat backtest`."""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time

import numpy as np
from scipy.stats import binomtest

from benchmarks.backtest.families import FAMILIES, Family, pilot_of, steady_climb
from benchmarks.backtest.fresh import Fresh
from teams.analysis.backtest.advice import backtest

TIMED_TEAMS, TIMINGS = 200, 5
HEADINGS = (
    "Family",
    "Correlation at 25%, 50%",
    "Best fixed plan",
    "Schedule advised",
    "Worse beyond noise",
    "Worth of the advice",
    "Of the best listed plan",
    "Of always halving",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.backtest", description=__doc__)
    names = [family.__name__ for family in FAMILIES]
    parser.add_argument("--only", nargs="+", choices=names, help="these families, and no timing")
    parser.add_argument("--pilots", type=int, default=100, help="of each family; 0 only times")
    parser.add_argument("--teams", type=int, default=40, help="in a pilot, 4 times its budget")
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    if options.pilots < 0 or options.pilots == 1 or options.seed < 0:
        parser.error("--pilots is 0 or at least 2, and --seed is at least 0.")
    if not 16 <= options.teams <= 400:
        parser.error("--teams goes from 16 to 400.")
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    for number, family in enumerate(FAMILIES):
        if options.pilots and family.__name__ in (options.only or names):
            random = np.random.default_rng([options.seed, number])
            cells = row(family, options.pilots, options.teams, random)
            print(f"| {' | '.join(cells)} |", flush=True)
    if not options.only:
        print(f"\nIntervals are 95%. {timing(np.random.default_rng(options.seed))}")


def row(family: Family, pilots: int, teams: int, random: np.random.Generator) -> list[str]:
    budget, fresh = teams // 4, Fresh(family, random)
    results = [backtest(pilot_of(family(random, teams)), budget) for _ in range(pilots)]
    advised = np.array([fresh.value(result.advised) for result in results])
    halving = [fresh.value(next(p for p in result.plans if p.schedule)) for result in results]
    listed = max(map(fresh.value, results[0].plans))
    count, steps = fresh.best_fixed(budget)
    worse = int(np.sum(advised < fresh.fixed(count, steps) - fresh.noise(count, steps)))
    least, most = binomtest(worse, pilots).proportion_ci()
    mean, margin = advised.mean(), 1.96 * advised.std(ddof=1) / np.sqrt(pilots)
    worth, low, high, best, always = fresh.worth(
        [mean, mean - margin, mean + margin, listed, statistics.mean(halving)], budget
    )
    return [
        family.__name__.replace("_", " ").capitalize(),
        f"{fresh.correlation(0.25):z.2f}, {fresh.correlation(0.5):z.2f}",
        f"{count} for {steps} steps",
        f"{np.mean([result.advised.schedule is not None for result in results]):.0%}",
        f"{worse / pilots:.1%} ({least:.1%} to {most:.1%})",
        f"{worth:.2f} ({low:.2f} to {high:.2f})",
        f"{best:.2f}",
        f"{always:.2f}",
    ]


def timing(random: np.random.Generator) -> str:
    """Time the whole command, with its start, on a table with a hand-in at every step."""
    teams = steady_climb(random, TIMED_TEAMS)
    scores = teams - random.random(teams.shape)
    rows = [f"{team},{step + 1},{score:.4f}" for (team, step), score in np.ndenumerate(scores)]
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as table:
        print("team,at,score", *rows, sep="\n", file=table, flush=True)
        command = [sys.executable, "-m", "pat_web", "backtest", table.name, "--json"]
        seconds = sorted(_seconds(command) for _ in range(TIMINGS))
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (
        f"`pat backtest` answered for {TIMED_TEAMS} teams with {len(rows):,} hand-ins in "
        f"{statistics.median(seconds):.2f} s (the median of {TIMINGS}, from {seconds[0]:.2f} to "
        f"{seconds[-1]:.2f}), with {(used.ru_utime + used.ru_stime) / TIMINGS:.2f} s of CPU."
    )


def _seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
