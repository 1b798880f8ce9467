"""A report and a backtest are lists of rows, which also carry their conclusion."""

import math
from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from pat.rows import Row, flat, spread

_FOR_CHARTS = ("name", "colour")


class Controls(TypedDict, total=False):
    """These shape a report, as on its page."""

    score: Literal["confirmed", "search"]
    axis: Literal["agents", "agent_hours", "tokens", "dollars"]
    budget: float
    cut: float | str
    prices: Mapping[str, Mapping[str, float]]  # by model, and then by rate
    evaluation_price: float
    pool_unlike: bool


def query_of(controls: Controls) -> dict[str, Any]:
    prices = controls.get("prices", {})
    return {name: value for name, value in controls.items() if name != "prices"} | {
        f"price.{rate}.{model}": price for model in prices for rate, price in prices[model].items()
    }


class Report(list[Row]):
    """A report has a row for each arm on each problem. `raw` is all that the API gave."""

    def __init__(self, answer: dict[str, Any]) -> None:
        problems = answer["problems"]
        super().__init__(
            _arm(problem, arm)
            for problem in problems
            for arm in (*problem["arms"], *problem["schedules"])
        )
        self.raw = answer
        self.answer: str = f"{answer['answer']['sentence']} {answer['answer']['how_sure']}".strip()
        self.provisional: bool = answer["provisional"]
        self.warnings: list[str] = [text for each in problems for text in each["warnings"]]
        self.curves: list[Row] = [
            _place(problem, arm) | point
            for problem in problems
            for arm in problem["arms"]
            for point in arm["curve"]
        ]


class Backtest(list[Row]):
    """A backtest has a row for each plan, the best first. `raw` is all that the API gave."""

    def __init__(self, answer: dict[str, Any]) -> None:
        super().__init__(
            {name: value for name, value in plan.items() if name != "schedule"}
            | {"scheduled": bool(plan["schedule"]), "advised": plan["name"] == answer["advice"]}
            for plan in answer["plans"]
        )
        self.raw = answer
        self.answer: str = f"{answer['advice']}. {answer['reason']}"
        self.warnings: list[str] = answer["notes"]
        self.arm: dict[str, Any] = _advised_arm(answer)


def _place(problem: Mapping[str, Any], arm: Mapping[str, Any]) -> Row:
    return {"problem": problem["name"], "arm": arm["name"], "team_size": arm["team_size"]}


def _arm(problem: Mapping[str, Any], arm: Mapping[str, Any]) -> Row:
    row = _place(problem, arm) | {"score": problem["score"], "schedule": None}
    row |= {name: value for name, value in flat(arm).items() if name not in _FOR_CHARTS}
    if "repeats" in arm:
        row["repeats"] = len(arm["repeats"])
    return row | spread("mean_spend", arm["mean_spend"])


def _advised_arm(answer: Mapping[str, Any]) -> dict[str, Any]:
    """Write the advised plan with the keys of an experiment's arm."""
    plan = next(each for each in answer["plans"] if each["name"] == answer["advice"])
    limit = round(plan["limit"] * answer["pilot_limit"], 6)
    return {
        "team_size": plan["team_size"],
        "teams": plan["teams"],
        **({"max_steps": math.floor(limit)} if answer["in_steps"] else {"time_limit": limit}),
        **({"schedule": plan["schedule"]} if plan["schedule"] else {}),
    }
