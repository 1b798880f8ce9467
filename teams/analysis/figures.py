"""This module builds a report's figures as plain dicts, since Plotly's own classes are slow.

Colours are the stylesheet's tokens, which the page fills in for its theme.
"""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, TypeVar

from teams.analysis.backtest.result import Size
from teams.analysis.phrases import teams_of
from teams.analysis.pools import Axis, Score
from teams.analysis.schema import (
    Across,
    Arm,
    Dot,
    NormalisedArm,
    Point,
    Problem,
    ScheduledArm,
    Split,
)
from verifiers.config import Direction

Figure = dict[str, Any]
Trace = dict[str, Any]
Item = TypeVar("Item")

MOST_DOTS = 1_000
MOST_POINTS = 120
MOST_BARS = 25
MOST_MARKERS = 30
LONGEST_LABEL = 40
LOG_SPAN = 30  # an axis that covers this ratio is logarithmic
UNITS = {
    Axis.AGENTS: "agents",
    Axis.AGENT_HOURS: "agent-hours",
    Axis.TOKENS: "tokens",
    Axis.DOLLARS: "dollars",
}
# Each colour has a symbol, so that a figure can be read in grey.
_SYMBOLS = ("circle", "square", "diamond", "cross", "pentagon", "star", "hexagon", "hourglass")
_QUIET = "var(--quiet)"
_GOLDEN = 0.618034  # its multiples spread evenly, and a team's dot keeps its place


def distributions(problem: Problem) -> Figure:
    arms = [arm for arm in problem.arms if arm.dots]
    means = {
        "name": "mean ± deviation",
        "x": [arm.mean for arm in arms],
        "y": [row + 0.33 for row in range(len(arms))],
        "mode": "markers",
        "marker": {"color": "var(--text)", "symbol": "diamond", "size": 8},
        "error_x": {"array": [arm.sd or 0 for arm in arms], "thickness": 1.2, "width": 3},
        "hovertemplate": "mean %{x:.6~g}<extra></extra>",
    }
    dots = [_dots(arm, row) for row, arm in enumerate(arms)]
    layout = _in_rows(problem, [arm.name for arm in arms])
    return {"data": [*dots, means], "layout": layout | {"showlegend": False}}


def repeats(problem: Problem) -> Figure:
    """Plot each scheduled arm's repeats, above what each rival reaches for the same spend."""
    arms = [arm for arm in problem.schedules if arm.repeats]
    means = {
        "name": "mean",
        "x": [arm.mean for arm in arms],
        "y": [row + 0.3 for row in range(len(arms))],
        "mode": "markers",
        "marker": {"color": "var(--text)", "symbol": "diamond", "size": 8},
        "hovertemplate": "mean %{x:.6~g}<extra></extra>",
    }
    medians = {
        "name": "median",
        "x": [arm.median for arm in arms],
        "y": [row - 0.36 for row in range(len(arms))],
        "mode": "markers",
        "marker": {"color": "var(--text)", "symbol": "square", "size": 6},
        "error_x": {
            "array": [_gap(arm.median_high, arm.median or 0) for arm in arms],
            "arrayminus": [_gap(arm.median_low, arm.median or 0) for arm in arms],
            "thickness": 1.2,
            "width": 3,
        },
        "hovertemplate": "median %{x:.6~g}<extra></extra>",
    }
    rivals: dict[str, Trace] = {}
    for row, arm in enumerate(arms):
        for match in (match for match in arm.against if match.rival_value is not None):
            marker = _marker(match.colour, 12, hollow=True) | {"line": {"width": 2}}
            empty = {"name": _label(match.rival), "x": [], "y": [], "mode": "markers"}
            trace = rivals.setdefault(
                match.rival, empty | {"marker": marker, "hoverinfo": "x+name"}
            )
            trace["x"].append(match.rival_value)
            trace["y"].append(row + 0.3)
    dots = [_repeat_dots(arm, row) for row, arm in enumerate(arms)]
    layout = _in_rows(problem, [arm.name for arm in arms])
    return {"data": [*dots, medians, means, *rivals.values()], "layout": layout}


def confirmed_against_search(problem: Problem) -> Figure:
    """Plot a dot for each confirmed team. On the diagonal, its two scores agree."""
    data = []
    for arm in problem.arms:
        dots = _spaced([dot for dot in arm.dots if dot.confirmed is not None])
        marker = _marker(arm.colour, 9 if len(dots) <= 100 else 4)
        symbols = [marker["symbol"] + ("-open" if dot.gap else "") for dot in dots]
        data.append(
            {
                "name": _label(arm.name),
                "x": [dot.score for dot in dots],
                "y": [dot.confirmed for dot in dots],
                "mode": "markers",
                "marker": marker | {"symbol": symbols, "opacity": 0.8, "line": {"width": 1.5}},
                **_about(dots, arm),
            }
        )
    scores = [score for trace in data for score in trace["x"]]
    scores += [] if len(set(scores)) > 1 else [score for trace in data for score in trace["y"]]
    ends = [min(scores, default=0), max(scores, default=0)]
    diagonal = _key("the scores agree", dash="dot") | {"x": ends, "y": ends, "hoverinfo": "skip"}
    way = problem.direction.in_words
    layout = {
        "xaxis": {"title": {"text": f"Search score ({way})"}, "showgrid": True},
        "yaxis": {"title": {"text": "Confirmed score"}},
    }
    return {"data": [diagonal, *data], "layout": layout}


def expected_best(problem: Problem, axis: Axis) -> Figure:
    """Plot each arm's curve beside its normal model, as far as its teams go.

    An arm with a failure has no model, which would take the floor's spread for a chance to do well.
    """
    data, key = [], []
    for arm, points in _curves(problem, MOST_POINTS):
        data.append(_line(arm, [(p.spend, p.expected_best) for p in points], axis))
        if arm.sd is not None and not arm.at_floor:
            model = _line(arm, [(p.spend, p.normal_model) for p in points], axis)
            data.append(_dashed(model, "normal model"))
            key = [_key("normal model", dash="dash")]
    layout = _against_budget(data, axis, _scores(problem, "Expected best"), problem.budget)
    return {"data": [*data, *key], "layout": layout}


def median_best(problem: Problem, axis: Axis) -> Figure:
    data = []
    for arm, points in _curves(problem, MOST_BARS):
        line = _line(arm, [(p.spend, p.median_best) for p in points], axis)
        spans = [f"<br>90%: {interval(p.median_low, p.median_high)}" for p in points]
        line["hovertext"] = [a + b for a, b in zip(line["hovertext"], spans, strict=True)]
        line["marker"] |= {"symbol": [_end(p, arm) for p in points], "size": 9}
        line["error_y"] = {
            "array": [_gap(p.median_high, p.median_best) for p in points],
            "arrayminus": [_gap(p.median_low, p.median_best) for p in points],
            "thickness": 1,
            "width": 0,
        }
        data.append(line)
    layout = _against_budget(data, axis, _scores(problem, "Median best"), problem.budget)
    up = problem.direction is Direction.MAXIMIZE
    name, symbol = ("open: at least", "triangle-up") if up else ("open: at most", "triangle-down")
    return {"data": [*data, _key(name, symbol=f"{symbol}-open")], "layout": layout}


def marginal_gain(problem: Problem, axis: Axis) -> Figure:
    data = [
        _line(arm, [(p.spend, p.marginal_gain) for p in points[1:]], axis)
        for arm, points in _curves(problem, MOST_POINTS)
    ]
    title = f"Gain per agent<br>({problem.score} score; above 0 is better)"
    gains = {"title": {"text": title}, "rangemode": "tozero"}
    return {"data": data, "layout": _against_budget(data, axis, gains)}


def by_size(splits: Sequence[Split], direction: Direction, score: Score) -> Figure:
    """Plot each arm. A line joins the measured ones of one driver, so a mixed arm stands alone."""
    sizes = sorted({split.team_size for split in splits})
    data: list[Trace] = [
        {
            "name": _label(split.arm) + (" (extrapolated)" if split.extrapolated else ""),
            "x": [split.team_size],
            "y": [split.expected_best],
            "mode": "markers",
            "marker": _marker(split.colour, 12, hollow=split.extrapolated),
            "hovertext": f"{_label(split.arm)}: best of {split.teams:,}, {split.expected_best:.6g}",
            "hoverinfo": "text",
        }
        for split in splits
    ]
    faint = {"line": {"color": "var(--edge)"}, "showlegend": False, "hoverinfo": "skip"}
    for driver in dict.fromkeys(split.driver for split in splits):
        own = [split for split in splits if split.driver == driver and not split.extrapolated]
        curve = {split.team_size: split.expected_best for split in own}
        if len(curve) == len(own) > 1:  # two arms of one size are no curve
            data.insert(0, {"x": list(curve), "y": list(curve.values()), "mode": "lines"} | faint)
    layout = {
        "xaxis": {"title": {"text": "Team size"}, "type": "log", "tickvals": sizes},
        "yaxis": {"title": {"text": f"Expected best<br>({score} score; {direction.in_words})"}},
    }
    return {"data": data, "layout": layout}


def across(summary: Across, axis: Axis) -> Figure:
    data = []
    for arm in summary.arms:
        points = thinned([p for p in arm.curve if p.spend is not None], MOST_POINTS)
        data.append(_line(arm, [(p.spend, p.mean) for p in points], axis))
        data.append(
            _dashed(_line(arm, [(p.spend, p.median) for p in points], axis), "median", "dot")
        )
    score = f"{summary.score} score" if summary.score else "score"
    title = f"Scaled {score} (higher is better)<br>(best of {summary.solos} solos = 1)"
    layout = _against_budget(data, axis, {"title": {"text": title}})
    return {"data": [*data, _key("median", dash="dot")], "layout": layout}


def foresight(sizes: Sequence[Size], colours: Mapping[int, int]) -> Figure:
    """Plot how well the rank at each time predicts the end. `colours` are by the teams' size."""
    data: list[Trace] = []
    for size in sizes:
        known = [each for each in size.foresight if each.correlation is not None]
        name, marker = teams_of(size.teams, size.team_size), _marker(colours[size.team_size], 7)
        data.append(
            {
                "name": name,
                "x": [each.at for each in known],
                "y": [each.correlation for each in known],
                "mode": "lines+markers",
                "line": {"color": marker["color"], "width": 2},
                "marker": marker,
                "hovertext": [
                    f"{name}<br>{each.correlation:.2f} at {each.at:.0%}, "
                    f"when {each.scored:,} had a score"
                    for each in known
                ],
                "hoverinfo": "text",
            }
        )
    lowest = min([0, *(y for trace in data for y in trace["y"])])
    layout = {
        "xaxis": {"title": {"text": "Share of the limit"}, "tickformat": ".0%", "range": [0, 1]},
        "yaxis": {"title": {"text": "Correlation with the end"}, "range": [lowest - 0.05, 1.05]},
        "showlegend": True,
    }
    return {"data": [trace for trace in data if trace["x"]], "layout": layout}


def interval(low: float | None, high: float | None, digits: int = 6) -> str:
    if low is None:
        return "too few teams" if high is None else f"at most {high:,.{digits}g}"
    if high is None:
        return f"at least {low:,.{digits}g}"
    return f"{low:,.{digits}g} to {high:,.{digits}g}"


def thinned(points: Sequence[Item], most: int) -> list[Item]:
    """Keep at most `most` points: both ends, and more near the start, where the curve bends."""
    if len(points) <= most:
        return list(points)
    places = {round(len(points) ** (step / (most - 1))) for step in range(most)}
    return [points[place - 1] for place in sorted(places)]


def _curves(problem: Problem, most: int) -> Iterable[tuple[Arm, list[Point]]]:
    for arm in problem.arms:
        if arm.curve and arm.curve[0].spend is not None:
            yield arm, thinned(arm.curve, most)


def _dots(arm: Arm, row: int) -> Trace:
    dots = _spaced(arm.dots)
    marker = _marker(arm.colour, 8 if len(dots) <= 100 else 4)
    symbols = ["x" if d.failed else "circle-open" if d.lost_members else "circle" for d in dots]
    return {
        "name": _label(arm.name),
        "x": [dot.value for dot in dots],
        "y": _scattered(len(dots), row),
        "mode": "markers",
        "marker": marker | {"symbol": symbols, "opacity": 0.8},
        **_about(dots, arm),
    }


def _repeat_dots(arm: ScheduledArm, row: int) -> Trace:
    symbols = ["x" if repeat.failed else "circle" for repeat in arm.repeats]
    return {
        "x": [repeat.value for repeat in arm.repeats],
        "y": _scattered(len(arm.repeats), row),
        "mode": "markers",
        "marker": _marker(arm.colour, 8) | {"symbol": symbols, "opacity": 0.8},
        "customdata": [repeat.url for repeat in arm.repeats],
        "hovertext": [f"repeat {_label(each.name)}: {each.value:.7g}" for each in arm.repeats],
        "hoverinfo": "text",
        "showlegend": False,
    }


def _scattered(dots: int, row: int) -> list[float]:
    return [round(row - 0.25 + 0.42 * (i * _GOLDEN % 1), 3) for i in range(1, dots + 1)]


def _in_rows(problem: Problem, names: Sequence[str]) -> dict[str, Any]:
    """Return a layout with scores across, and a row for each name."""
    rows = {
        "tickvals": list(range(len(names))),
        "ticktext": list(map(_label, names)),
        "range": [len(names) - 0.4, -0.5],
        "showgrid": False,
    }
    title = f"{problem.score.capitalize()} score ({problem.direction.in_words})"
    return {"xaxis": {"title": {"text": title}, "showgrid": True}, "yaxis": rows}


def _spaced(dots: Sequence[Dot]) -> Sequence[Dot]:
    """Keep at most MOST_DOTS of the dots, evenly spaced by rank."""
    if len(dots) <= MOST_DOTS:
        return dots
    ranked = sorted(dots, key=lambda dot: dot.value)
    return [ranked[i * (len(ranked) - 1) // (MOST_DOTS - 1)] for i in range(MOST_DOTS)]


def _about(dots: Sequence[Dot], arm: Arm) -> Trace:
    """Return each dot's hover text and link."""

    def words(dot: Dot) -> str:
        parts = [
            "failed" if dot.failed else f"search {dot.score:.7g}",
            "" if dot.confirmed is None else f"confirmed {dot.confirmed:.7g}",
            f"lost {dot.lost_members:,} of {arm.team_size:,} members" if dot.lost_members else "",
        ]
        return f"{_label(dot.name or arm.name)}: {', '.join(filter(None, parts))}"

    texts = [words(dot) for dot in dots]
    return {"customdata": [dot.url for dot in dots], "hovertext": texts, "hoverinfo": "text"}


def _line(
    arm: Arm | NormalisedArm, pairs: Iterable[tuple[float | None, float | None]], axis: Axis
) -> Trace:
    known = [(x, y) for x, y in pairs if x is not None and y is not None]
    name, marker = _label(arm.name), _marker(arm.colour, 6)
    return {
        "name": name,
        "legendgroup": escape(arm.name),
        "x": [x for x, _ in known],
        "y": [y for _, y in known],
        "mode": "lines+markers" if len(known) <= MOST_MARKERS else "lines",
        "line": {"color": marker["color"], "width": 2},
        "marker": marker,
        "hovertext": [f"{name}<br>{y:.6g} at {x:,.6g} {UNITS[axis]}" for x, y in known],
        "hoverinfo": "text",
    }


def _dashed(line: Trace, meaning: str, dash: str = "dash") -> Trace:
    return line | {
        "mode": "lines",
        "line": line["line"] | {"dash": dash, "width": 1.2},
        "showlegend": False,
        "hovertext": [f"{text}<br>{meaning}" for text in line["hovertext"]],
    }


def _key(name: str, dash: str = "", symbol: str = "") -> Trace:
    """Return a trace that appears in the legend, and draws nothing in the plot."""
    line = {"mode": "lines", "line": {"color": _QUIET, "dash": dash, "width": 1.2}}
    mark = {"mode": "markers", "marker": {"color": _QUIET, "symbol": symbol, "size": 9}}
    return {"name": name, "x": [None], "y": [None], **(line if dash else mark)}


def _against_budget(
    data: list[Trace], axis: Axis, yaxis: dict[str, Any], budget: float | None = None
) -> dict[str, Any]:
    spends = [x for trace in data for x in trace["x"]]
    wide = bool(spends) and 0 < min(spends) * LOG_SPAN <= max(spends)
    scale = {"type": "log", "dtick": "D2", "minorloglabels": "complete"} if wide else {}
    rule = {"type": "line", "x0": budget, "x1": budget, "yref": "paper", "y0": 0, "y1": 1}
    return {
        "xaxis": {"title": {"text": f"Budget ({UNITS[axis]})"}, **scale},
        "yaxis": yaxis,
        "shapes": [rule | {"line": {"color": "var(--edge)", "width": 1}}] if budget else [],
        "legend": {"tracegroupgap": 0},
        "uirevision": f"{axis} {wide}",
    }


def _scores(problem: Problem, statistic: str) -> dict[str, Any]:
    return {
        "title": {"text": f"{statistic}<br>({problem.score} score; {problem.direction.in_words})"}
    }


def _marker(colour: int, size: int, hollow: bool = False) -> dict[str, Any]:
    index = colour % len(_SYMBOLS)
    symbol = _SYMBOLS[index] + ("-open" if hollow else "")
    return {"color": f"var(--arm-{index})", "symbol": symbol, "size": size}


def _end(point: Point, arm: Arm) -> str:
    """Return a point's symbol. A triangle points the way that its interval is open."""
    if point.median_low is None:
        return "diamond-tall-open" if point.median_high is None else "triangle-down-open"
    return "triangle-up-open" if point.median_high is None else _SYMBOLS[arm.colour % len(_SYMBOLS)]


def _gap(end: float | None, middle: float) -> float:
    return 0 if end is None else abs(end - middle)


def _label(name: str) -> str:
    """Shorten a name, and escape it, since Plotly reads tags in text."""
    short = name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 1]}…"
    return escape(short, quote=False)
