"""This module turns a table of scores made elsewhere, one row per team, into pools to compare."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from inputs.faults import InputError
from teams.analysis import members, numerals
from teams.analysis.columns import MAX_BYTES as MAX_BYTES
from teams.analysis.columns import Columns
from teams.analysis.pools import Attempt, Axis, Comparison, Pool, Repeat, ScheduledPool, Score
from teams.analysis.sheets import Layout
from teams.analysis.warning import RunWarning, WarningKind
from verifiers.config import Direction

MAX_PROBLEMS = 200
MAX_ARMS = 50  # of one problem
MAX_TEAM_SIZE = 1_000_000

SPENDING = {"cost": Axis.DOLLARS, "tokens": Axis.TOKENS, "agent_hours": Axis.AGENT_HOURS}
LABELS = ("problem", "arm", "team", "driver")
DETAILS = ("confirmed_score", "confirmations", "confirmed_sd", "lost_members", "status")
# In the status column, these say why a team has no confirmed score. Otherwise it failed
# confirmation.
AWAITED, UNCONFIRMED, SUPERSEDED = "running", "unconfirmed", "superseded"
FINISHED = "finished"

TERMS = ("direction", "floor")  # of a row's problem, as scores.csv gives them
DIRECTIONS = {"max": Direction.MAXIMIZE, "min": Direction.MINIMIZE}  # by their first letters

# A row with one of pat's schedules is part of a repeat, and no independent team.
SCHEDULE = re.compile(r"(halving|fork|restart)\b", re.IGNORECASE)

LAYOUT = Layout(
    required=("team_size", "score"),
    optional=(*SPENDING, *LABELS, *DETAILS, *TERMS, "schedule"),
    example='{"team_size": 1, "score": 2.5}',
    extent="team_size",
    unscored="a team with no valid submission",
)


@dataclass(frozen=True)
class Controls:
    """These name a table's options in its faults. By default they are the command's flags."""

    floor: str = "--floor"
    minimize: str = "--minimize"
    search_scores: str = "--score search"


FLAGS = Controls()

ArmKey = tuple[str, int, str, str]  # its name, if any; team size; driver; schedule, if any
Repeats = dict[str, list[Attempt]]  # by name. An arm with no schedule has one, named ""


def read(
    data: bytes,
    name: str,
    *,
    minimize: bool,
    floor: float | None,
    score: Score | None = None,
    controls: Controls = FLAGS,
) -> list[Comparison]:
    """Return a comparison for each problem, or raise an InputError that names the bad cells."""
    table = Columns(data, name, LAYOUT)
    unnamed = PurePath(name).stem or "scores"
    goals, floors = terms(table, unnamed, minimize, floor, controls)
    problems = _attempts(table, unnamed, floors, score, controls)
    if len(problems) > MAX_PROBLEMS or max(map(len, problems.values())) > MAX_ARMS:
        raise InputError(
            f"{name} is over the limit of {MAX_PROBLEMS} problems, or of {MAX_ARMS} arms in one. "
            "Teams that were run alike must share one name in the column arm."
        )
    colours: dict[ArmKey, int] = {}
    comparisons = []
    for problem, arms in problems.items():
        pools, scheduled = [], []
        for key, label in _labels(list(arms)).items():
            _, size, driver, schedule = key
            colour = colours.setdefault(key, len(colours))
            if schedule:
                repeats = [Repeat(*each) for each in arms[key].items()]
                scheduled.append(ScheduledPool(label, schedule, size, repeats, {}, driver, colour))
            else:
                mix = members.read(driver, size)
                pools.append(
                    Pool(label, size, arms[key][""], driver=driver, colour=colour, members=mix)
                )
        goal = goals.get(problem, Direction.MINIMIZE if minimize else Direction.MAXIMIZE)
        least = floors.get(problem)
        every: list[Pool | ScheduledPool] = [*pools, *scheduled]
        scores = [a.score for pool in every for a in pool.attempts if a.score is not None]
        check_floor(problem, scores, goal, least, controls)
        warnings = [*table.warnings, *_floor_warnings(scores, goal, least)]
        comparisons.append(Comparison(problem, goal, least, pools, warnings, scheduled=scheduled))
    return comparisons


def terms(
    table: Columns, unnamed: str, minimize: bool, floor: float | None, controls: Controls = FLAGS
) -> tuple[dict[str, Direction], dict[str, float]]:
    """Return the known directions and floors by problem. A given floor replaces the table's."""
    if floor is not None and not abs(floor) <= numerals.LARGEST:
        raise InputError(f"must be a finite number, not {floor}", field="floor")
    goals: dict[str, Direction] = {}
    floors: dict[str, float] = {}
    stated = table.numbers("floor") if floor is None else [floor] * len(table.rows)
    columns = table.labels("problem"), table.labels("direction"), stated
    for (row, _), problem, direction, least in zip(table.rows, *columns, strict=True):
        problem, goal = problem or unnamed, DIRECTIONS.get(direction[:3].lower())
        if direction and not goal:
            table.faults.append((row, "direction", "must be maximize or minimize"))
        elif minimize and goal is Direction.MAXIMIZE:
            clash = f"is maximize, which contradicts {controls.minimize}"
            table.faults.append((row, "direction", clash))
        elif goal and goals.setdefault(problem, goal) is not goal:
            table.faults.append((row, "direction", "differs from that of the problem's other rows"))
        known = least is not None and not math.isnan(least)
        if known and floors.setdefault(problem, least or 0.0) != least:
            table.faults.append((row, "floor", "differs from that of the problem's other rows"))
    return goals, floors


def _attempts(
    table: Columns,
    unnamed: str,
    floors: Mapping[str, float],
    score: Score | None,
    controls: Controls,
) -> dict[str, dict[ArmKey, Repeats]]:
    sizes, scores = table.numbers("team_size"), table.numbers("score")
    spending = {column: table.numbers(column) for column in SPENDING if column in table.columns}
    confirmed, deviations = table.numbers("confirmed_score"), table.numbers("confirmed_sd")
    repeats, lost = table.counts("confirmations"), table.counts("lost_members")
    statuses = [status.lower() for status in table.labels("status")]
    problems, arms, teams, drivers = map(table.labels, LABELS)
    schedules = [each if SCHEDULE.match(each) else "" for each in table.labels("schedule")]
    repeat_names = _repeat_names(table, schedules)
    # Only a table with schedules has a use for these, and in another they may mean anything.
    steps = table.numbers("steps") if any(schedules) else [None] * len(schedules)
    retired = table.counts("retired") if any(schedules) else [0] * len(schedules)
    homes = list(zip(problems, arms, sizes, drivers, schedules, strict=True))
    with_confirmed = {
        home for home, again in zip(homes, confirmed, strict=True) if again is not None
    }
    confirmed_problems = {problem for problem, *_ in with_confirmed}
    named = any(problems)
    found: dict[str, dict[ArmKey, Repeats]] = defaultdict(dict)
    for at, (row, _) in enumerate(table.rows):
        size, faults = sizes[at], {}
        if size is None or size < 1 or size > MAX_TEAM_SIZE or size % 1 > 0:
            faults["team_size"] = f"must be a whole number from 1 to {MAX_TEAM_SIZE:,}"
        floor, again = floors.get(problems[at] or unnamed), confirmed[at]
        if scores[at] is None and floor is None:
            faults["score"] = (
                "is empty, which means no valid submission. "
                f"Give the floor that such a team counts as ({controls.floor})"
            )
        tried = statuses[at] == FINISHED and problems[at] in confirmed_problems
        excused = statuses[at] in (AWAITED, UNCONFIRMED, SUPERSEDED) or not (
            tried or homes[at] in with_confirmed
        )
        if scores[at] is None:
            again = None
        elif again is None and not excused:
            again = floor
            if floor is None and score != Score.SEARCH:
                faults["confirmed_score"] = (
                    "is empty, which means that it failed there. Give the floor that such a team "
                    f"counts as ({controls.floor}), or report the search scores "
                    f"({controls.search_scores})"
                )
        if named and not problems[at]:
            faults["problem"] = "is empty, though other rows name their problem"
        for column, amounts in (("confirmed_sd", deviations), ("steps", steps)):
            if (amounts[at] or 0) < 0:
                faults[column] = "must not be negative"
        if size and lost[at] > size:
            faults["lost_members"] = "is more than the team has"
        spent = {c: amount for c in spending if (amount := spending[c][at]) is not None}
        faults |= {column: "must not be negative" for column in spent if spent[column] < 0}
        table.faults += [(row, column, message) for column, message in faults.items()]
        if size and not table.faults:
            axes = {SPENDING[column]: amount for column, amount in spent.items()}
            attempt = Attempt(
                score=scores[at],
                spent=axes,
                name=teams[at] or f"row {row}",
                confirmed=again,
                confirmations=repeats[at] or 1,
                confirmed_sd=deviations[at],
                awaited=statuses[at] == AWAITED and scores[at] is not None and again is None,
                superseded=statuses[at] == SUPERSEDED,
                lost_members=lost[at],
                steps=steps[at],
                retired=bool(retired[at]),
            )
            key = arms[at], int(size), drivers[at], schedules[at]
            own = found[problems[at] or unnamed].setdefault(key, {})
            own.setdefault(repeat_names[at], []).append(attempt)
    table.check()
    for column, amounts in spending.items():
        if 0 < (empty := amounts.count(None)) < len(amounts):
            table.warn(f"{empty:,} of {len(amounts):,} rows have no {column}.")
    return found


def _repeat_names(table: Columns, schedules: Sequence[str]) -> list[str]:
    """Name each scheduled row's repeat, with its experiment if the table has several."""
    repeats, runs = table.labels("repeat"), table.labels("experiment")
    several, names = len(set(runs)) > 1, []
    for (row, _), schedule, repeat, run in zip(table.rows, schedules, repeats, runs, strict=True):
        if schedule and not repeat:
            why = "is required for a team under a schedule, as only whole repeats count"
            table.faults.append((row, "repeat", why))
        names.append(schedule and (f"{repeat}, run {run}" if several else repeat))
    return names


def _labels(arms: Sequence[ArmKey]) -> dict[ArmKey, str]:
    """Give each arm a distinct name, in order of team size."""
    sized = {arm: "solo" if arm[1] == 1 else f"teams of {arm[1]}" for arm in arms}
    labels = {arm: arm[0] or sized[arm] for arm in sorted(arms, key=lambda arm: arm[1])}
    sizes = {arm: arm[0] and sized[arm] for arm in arms}
    for details in (sizes, {arm: arm[3] for arm in arms}, {arm: arm[2] for arm in arms}):
        uses = Counter(labels.values())
        for arm, label in labels.items():
            if uses[label] > 1 and details[arm]:
                labels[arm] = f"{label} ({details[arm]})"
    return labels


def check_floor(
    problem: str,
    scores: Sequence[float],
    goal: Direction,
    floor: float | None,
    controls: Controls = FLAGS,
) -> None:
    """Refuse a floor that beats every team's score."""
    if floor is not None and scores and all(goal.better(floor, score) for score in scores):
        message = (
            f"{floor:g} is better than every score of {problem}, so failing would win. "
            f"Give a worse one, or check whether lower scores are better ({controls.minimize})"
        )
        raise InputError(message, field="floor")


def _floor_warnings(
    scores: Sequence[float], goal: Direction, floor: float | None
) -> list[RunWarning]:
    beaten = 0 if floor is None else sum(goal.better(floor, score) for score in scores)
    if not beaten:
        return []
    return [
        RunWarning(
            WarningKind.FLOOR,
            f"The floor, {floor:g}, is better than {beaten:,} of the {len(scores):,} scores, so a "
            "team with no valid submission ranks above those.",
        )
    ]
