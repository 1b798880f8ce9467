"""This command measures the tests' levels and the intervals' coverage, by simulation.

python -m benchmarks.statistics
"""

from collections.abc import Collection

from tests.support.pools import (
    RELATIONS,
    SHAPES,
    coverage,
    difference_coverage,
    false_gaps,
    says_clear,
    says_mixed_teams_help,
    says_teams_help,
)

TRIALS = 10_000
REPORTS = 2_000
DESIGNS = [(100, 10, 10), (30, 6, 5), (10, 3, 10), (6, 4, 2)]  # solos, teams, team size
MIXES = [(10, 10, 30), (5, 10, 10)]  # teams, strong solos, weak solos
POOLS = [(100, 10), (44, 10), (10, 10), (20, 1)]  # its size, best of
STUDIES = [(100, (1, 10)), (40, (1, 2, 10)), (8, (1, 2))]  # agents in each arm, team sizes
# Repeats, the solos that one is worth, the pool's size, and the solos that its spend buys.
MATCHES = [
    *((5, 10, 50, 10), (5, 20, 50, 10), (20, 10, 50, 10), (5, 4, 15, 2.5)),
    *((5, 10, 1_000, 10), (20, 10, 1_000, 10)),
]
RUNS = [2, 4, 10, 30]  # teams


def row(label: str, shares: list[float]) -> None:
    print(f"| {label} | {' | '.join(f'{share:.1%}' for share in shares)} |")


def table(title: str, shapes: Collection[str]) -> None:
    print(f"\n| {title} | {' | '.join(shapes)} |\n|---{'|---' * len(shapes)}|")
    for solos, teams, size in DESIGNS:
        levels = [says_teams_help(shape, solos, teams, size, trials=TRIALS) for shape in shapes]
        row(f"False “teams help”: {teams} teams of {size}, {solos} solos", levels)
    for teams, strong, weak in MIXES:
        levels = [says_mixed_teams_help(s, teams, strong, weak, trials=TRIALS) for s in shapes]
        row(f"False “teams help”: {teams} mixed teams, {strong} + {weak} solos", levels)
    for size, n in POOLS:
        held = [coverage(shape, size, n, trials=TRIALS) for shape in shapes]
        row(f"The interval holds: best of {n}, pool of {size}", held)


def schedules() -> None:
    shapes = [*SHAPES, *RELATIONS]
    print(f"\n| Schedules | {' | '.join(shapes)} |\n|---{'|---' * len(shapes)}|")
    for repeats, worth, pool, n in MATCHES:
        held = [difference_coverage(s, repeats, worth, pool, n, trials=REPORTS) for s in shapes]
        row(f"{repeats} repeats worth {worth} solos, against {n} of {pool:,}", held)


def main() -> None:
    table("One score", SHAPES)
    table("Two scores", RELATIONS)
    for agents, sizes in STUDIES:
        clear = [says_clear(each, trials=REPORTS, agents=agents, sizes=sizes) for each in RELATIONS]
        row(f"False “clear”: {agents} agents in teams of {', '.join(map(str, sizes))}", clear)
    print(f"\n| Teams | {' | '.join(map(str, RUNS))} |\n|---{'|---' * len(RUNS)}|")
    for repeats in (1, 3):
        gaps = [false_gaps(teams, repeats, trials=REPORTS) for teams in RUNS]
        row(f"A false gap in any team, with repeats = {repeats}", gaps)
    schedules()


if __name__ == "__main__":
    main()
