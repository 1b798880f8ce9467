"""These are the arms that are compared. All use the `search` harness, with no language model."""

from dataclasses import dataclass
from typing import Any

PROBLEMS = ("groundwater", "circle-packing", "train-val-test")
LIMIT = 8  # steps of one agent
LANES = 4
BUDGET = LANES * LIMIT


@dataclass(frozen=True)
class Plan:
    """A plan is an arm, and how many batches of it are run by default. A batch is one run."""

    arm: dict[str, Any]
    batches: int


def plans(problem: str) -> dict[str, Plan]:
    """Return the fixed pools, and then the schedules, of which each repeat spends `BUDGET`."""
    if problem == "circle-packing":
        halving = _scheduled(6, repeats=2, kind="halving", at=[3 / LIMIT, 7 / LIMIT], keep=0.5)
    else:
        halving = _scheduled(11, repeats=2, kind="halving", at=[1 / LIMIT], keep=0.25)
    every_step = [step / LIMIT for step in range(1, LIMIT)]
    return {
        "solo": Plan({"team_size": 1, "teams": 4, "max_steps": BUDGET * 3 // 2}, 2),
        "fours": Plan({"team_size": LANES, "teams": 4, "max_steps": LIMIT}, 3),
        "eights": Plan({"team_size": 2 * LANES, "teams": 2, "max_steps": LIMIT}, 3),
        "halving": Plan(halving, 3),
        "fork": Plan(_scheduled(LANES, repeats=4, kind="fork", at=every_step, keep=1 / LANES), 3),
        "restart": Plan(_scheduled(LANES, repeats=2, kind="restart", patience=0.5), 3),
    }


def _scheduled(teams: int, *, repeats: int, **schedule: Any) -> dict[str, Any]:
    shape = {"team_size": 1, "teams": teams, "max_steps": LIMIT}
    return shape | {"repeats": repeats, "schedule": schedule}
