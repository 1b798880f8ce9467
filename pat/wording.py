"""These functions put a run's progress into words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

PAUSES = {
    "person": "by a person, until it is resumed",
    "model": "until its model answers again",
    "data": "until its data is restored and it is resumed",
    "disk": "until there is room on the disk",
}


def progress(runs: Sequence[Mapping[str, Any]]) -> str:
    if len(runs) > 1:
        states = ", ".join(f"{n:,} {name}" for name, n in Counter(map(state, runs)).items())
        parts = [f"{len(runs):,} experiments: {states}"]
    else:
        (run,) = runs
        parts = [f"Experiment {run['id']} {state(run)}"]
        parts += [f"{clock(run['seconds'])} of {clock(run['time_limit'])}"]
        parts += [f"best {score(run['best']['score'])}"] if run["best"] else []
    steps = sum(run["steps"] for run in runs)
    return " · ".join([*parts, cost(runs), f"{steps:,} step{'s' * (steps != 1)}"])


def state(run: Mapping[str, Any]) -> str:
    return "being scored" if run["ended_at"] and run["provisional"] else str(run["status"])


def pause(run: Mapping[str, Any]) -> str:
    why = PAUSES.get(run["pause_reason"], "for now")
    return f"Experiment {run['id']} is paused {why}. {run['detail']}".strip()


def cost(runs: Sequence[Mapping[str, Any]]) -> str:
    if all(run["cost"] is None for run in runs):
        return "cost unknown"
    more = " or more" * any(run["unpriced_models"] for run in runs)
    return f"${sum(run['cost'] or 0 for run in runs):,.2f}{more}"


def score(value: float | None) -> str:
    return "–" if value is None else f"{value:.10g}"


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def printable(text: str) -> str:
    """Make one line of other people's text, with spaces where it could drive a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
