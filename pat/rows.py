"""These functions turn the API's nested answers into flat rows, which pandas takes directly."""

import json
from collections.abc import Mapping
from typing import Any

Row = dict[str, Any]


def flat(record: Mapping[str, Any]) -> Row:
    """Keep the fields that hold one plain value."""
    return {name: value for name, value in record.items() if not isinstance(value, list | dict)}


def spread(name: str, values: Mapping[str, Any]) -> Row:
    """Give each value a column, such as `metrics.gap`. One that is nested becomes JSON text."""
    return {
        f"{name}.{key}": json.dumps(value) if isinstance(value, list | dict) else value
        for key, value in values.items()
    }


def of_teams(result: Mapping[str, Any]) -> list[Row]:
    return [
        {
            "experiment": result["id"],
            "problem": result["problem"],
            "arm": arm["name"],
            "team": team["id"],
            "team_size": arm["team_size"],
            "harness": arm["harness"],
            "model": arm["model"],
            **{name: value for name, value in flat(team).items() if name != "id"},
            "steps": sum(agent["steps"] for agent in team["agents"]),
        }
        for arm in result["arms"]
        for team in arm["teams"]
    ]


def of_submission(item: Mapping[str, Any]) -> Row:
    return _placed(item) | flat(item) | spread("metrics", item["metrics"])


def of_post(item: Mapping[str, Any]) -> Row:
    return {
        **_placed(item),
        **{name: value for name, value in flat(item).items() if name != "correction"},
        "corrected": item["correction"] is not None,
        "files": len(item["files"]),
        "reads": len(item["reads"]),
    }


def _placed(item: Mapping[str, Any]) -> Row:
    return {name: item[name] for name in ("experiment", "arm", "team")}
