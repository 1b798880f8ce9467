"""This module draws a run and its progress for a notebook. The templates escape all text."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from pat import wording

PATIENCE = 10.0  # seconds for which drawing a run waits for the server
MOST_ARMS = 20
MOST_WARNINGS = 5
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
STATUS_COLOURS = {
    "running": "#0072b2",
    "finished": "#007a59",
    "paused": "#946200",
    "failed": "#c4320a",
}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("pat"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["score"] = wording.score


def progress(runs: Sequence[Mapping[str, Any]]) -> str:
    shares = [run["seconds"] / run["time_limit"] if run["provisional"] else 1 for run in runs]
    return _templates.get_template("progress.html").render(
        done=sum(shares) / len(shares), text=wording.progress(runs)
    )


def run(result: Mapping[str, Any], url: str, stale: str = "") -> str:
    """`result` may be a summary, with no arms. `stale` says why it could not be fetched again."""
    arms = result.get("arms", [])
    scores = [t["score"] for arm in arms for t in arm["teams"] if t["score"] is not None]
    low, high = min(scores, default=0), max(scores, default=0)
    warnings = result.get("warnings", [])
    return _templates.get_template("run.html").render(
        run=result,
        url=url,
        stale=stale,
        state=wording.state(result),
        state_colour=STATUS_COLOURS.get(result["status"], "#666"),
        detail=wording.pause(result) if result["status"] == "paused" else result["detail"],
        cost=wording.cost([result]),
        arms=[_arm(arm, index, low, high) for index, arm in enumerate(arms[:MOST_ARMS])],
        more_arms=len(arms[MOST_ARMS:]),
        ends=(low, high) if high > low else None,
        warnings=warnings[:MOST_WARNINGS],
        more_warnings=len(warnings[MOST_WARNINGS:]),
    )


def _arm(arm: Mapping[str, Any], index: int, low: float, high: float) -> dict[str, Any]:
    scores = [team["score"] for team in arm["teams"] if team["score"] is not None]
    drivers = (each["model"] or each["harness"] for each in arm["members"])
    return {
        "name": arm["name"],
        "driver": " + ".join(drivers) + ", no language model" * (arm["harness"] == "search"),
        "shape": f"{len(arm['teams']):,} × {arm['team_size']:,}",
        "best": arm["best"],
        "submissions": sum(team["submissions"] for team in arm["teams"]),
        "posts": sum(team["posts"] for team in arm["teams"]),
        "colour": COLOURS[index % len(COLOURS)],
        # Each is a place in percent, so that an arm of any size has at most 101 dots.
        "dots": sorted(
            {round(100 * (s - low) / (high - low)) if high > low else 50 for s in scores}
        ),
    }
