"""Lanes draw a scheduled arm, with a row for each team along the arm's limit.

An x is a percentage of that limit, so the drawing fits any width. A y is in pixels.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import reduce
from operator import or_

from django.core.paginator import Page, Paginator
from django.db.models import Max, Min, Q

from teams.models import Agent, Arm, Decision, Step, Submission, Team
from teams.models.teams import TeamStop, clock
from teams.queries import gains, replay
from teams.queries.gains import Gain
from teams.queries.moments import Moment
from teams.queries.standings import best_first
from teams.web import decisions
from teams.web.decisions import Evidence
from teams.web.scores import digits_for
from verifiers.config import Direction

ROW = 24  # a lane's height, as in the stylesheet
MOST_LANES = 40  # of one repeat
MOST_REPEATS = 4  # of one arm at a time, and fewer if they start with over MOST_LANES teams in all
MOST_DECISIONS = 20  # of one repeat
WIDE_LABEL, NARROW_LABEL = 12, 24  # the x that a label of the axis takes, by the screen's width


class State(StrEnum):
    QUEUED = "queued"
    WORKING = "working"
    WAITING = "waiting"
    RETIRED = "retired"
    ENDED = "ended"


@dataclass(frozen=True)
class Lane:
    team: Team
    state: State
    position: float  # that it has reached
    start: float
    end: float
    gains: list[int]
    best: float | None  # the x of its best, if that is the best of its repeat
    source: Team | None  # its parent, or else the team that it replaced
    rise: int  # how far above it a parent's lane is, or 0 if none is drawn


@dataclass(frozen=True)
class Repeat:
    number: int
    lanes: list[Lane]
    teams: int
    decisions: list[Evidence]
    earlier_decisions: int  # which are not listed
    digits: int


@dataclass(frozen=True)
class Tick:
    x: float
    position: float
    labelled: bool
    on_a_phone: bool  # it is labelled there too


@dataclass(frozen=True)
class Drawing:
    arm: Arm
    limit: float
    marks: list[Tick]
    repeats: list[Repeat]
    page: "Page[int]"  # of the repeats' numbers
    best_repeat: int | None
    working_repeat: int | None  # the first that has a team at work


def of_run(
    arms: Sequence[Arm], goal: Direction, moment: Moment | None, repeat: int
) -> list[Drawing]:
    """Draw each scheduled arm's repeats around that one, in a fixed number of queries."""
    pages = {arm: _page(arm, repeat) for arm in arms if arm.schedule}
    if not pages:
        return []
    scope = reduce(or_, (Q(arm=arm, repeat__in=list(page)) for arm, page in pages.items()))
    made: dict[tuple[int, int], list[Decision]] = defaultdict(list)
    for decision in decisions.made(scope, moment):
        made[decision.arm_id, decision.repeat].append(decision)
    members = _teams(list(pages), scope, goal, moment)
    drawn = [team for teams in members.values() for team in teams[:MOST_LANES]]
    found, steps = gains.of_teams(drawn, goal, moment), _steps(drawn, moment)
    best, working = _best_repeats(list(pages), goal, moment), _working_repeats(list(pages), moment)

    def draw(arm: Arm, number: int) -> Repeat:
        teams, own = members[arm.pk, number], made[arm.pk, number]
        by_id = {team.pk: team for team in teams}
        return Repeat(
            number=number,
            lanes=list(_lanes(teams, own, found, steps, moment)),
            teams=len(teams),
            decisions=[decisions.evidence(each, by_id, goal) for each in own[-MOST_DECISIONS:]],
            earlier_decisions=len(own[:-MOST_DECISIONS]),
            digits=digits_for((team.best_score for team in teams), goal),
        )

    return [
        Drawing(
            arm=arm,
            limit=arm.limit,
            marks=_marks(arm),
            repeats=[draw(arm, number) for number in page],
            page=page,
            best_repeat=best.get(arm.pk),
            working_repeat=working.get(arm.pk),
        )
        for arm, page in pages.items()
    ]


def _page(arm: Arm, repeat: int) -> "Page[int]":
    at_once = min(max(MOST_LANES // arm.teams_per_repeat, 1), MOST_REPEATS)
    return Paginator(range(1, arm.repeats + 1), at_once).get_page(max(repeat - 1, 0) // at_once + 1)


def _teams(
    arms: Sequence[Arm], scope: Q, goal: Direction, moment: Moment | None
) -> dict[tuple[int, int], list[Team]]:
    """Map an arm's id and a repeat to its teams, best first."""
    teams: list[Team] = list(Team.objects.filter(scope).annotate(now=clock()))
    by_id, found = {arm.pk: arm for arm in arms}, defaultdict(list)
    for team in teams:
        team.arm = by_id[team.arm_id]
    if moment:
        teams = replay.rewind_fates(teams, moment)
        replay.rewind_bests(teams, "team", moment, goal)
    for team in replay.ranked(teams, goal):
        found[team.arm_id, team.repeat].append(team)
    return found


def _steps(teams: Sequence[Team], moment: Moment | None) -> dict[int, int]:
    """Give the steps of each team's furthest member, if its arm's limit is in steps."""
    counted = [team for team in teams if team.arm.in_steps]
    if moment:
        steps = Step.objects.filter(agent__team__in=counted, at__lte=moment.until("agent__team"))
        return dict(steps.order_by().values_list("agent__team").annotate(Max("number")))
    agents = Agent.objects.filter(team__in=counted)
    return dict(agents.order_by().values_list("team").annotate(Max("step_count")))


def _best_repeats(arms: Sequence[Arm], goal: Direction, moment: Moment | None) -> dict[int, int]:
    repeated = [arm for arm in arms if arm.repeats > 1]
    if moment:
        valid = Submission.objects.filter(team__arm__in=repeated, score__isnull=False)
        ordered = replay.handed_in(valid, moment).order_by(
            "team__arm_id", best_first(goal, "score"), "pk"
        )
        return dict(ordered.distinct("team__arm_id").values_list("team__arm_id", "team__repeat"))
    scored = Team.objects.filter(arm__in=repeated, best_score__isnull=False)
    leaders = scored.order_by("arm_id", best_first(goal), "best_submission_id").distinct("arm_id")
    return dict(leaders.values_list("arm_id", "repeat"))


def _working_repeats(arms: Sequence[Arm], moment: Moment | None) -> dict[int, int]:
    repeated = [] if moment else [arm for arm in arms if arm.repeats > 1]
    working = Team.objects.filter(arm__in=repeated, status__in=Team.ACTIVE)
    return dict(working.order_by().values_list("arm").annotate(Min("repeat")))


def _lanes(
    teams: Sequence[Team],
    made: Sequence[Decision],
    found: Mapping[int, list[Gain]],
    steps: Mapping[int, int],
    moment: Moment | None,
) -> Iterator[Lane]:
    """Draw the leading teams of a repeat, which are given best first."""
    by_id = {team.pk: team for team in teams}
    retired = [(each, by) for by in made for each in by.standings if not each.kept]
    retired_at = {each.team: by.position for each, by in retired}
    replaced = {each.replaced_by: each.team for each, _ in retired}
    rows = {team.pk: row for row, team in enumerate(_family_order(teams[:MOST_LANES]))}
    for pk, row in rows.items():
        team = by_id[pk]
        arm, now = team.arm, min(vars(team)["now"], team.time_limit)
        then = min(moment.clock(team), now) if moment else now
        position = retired_at.get(pk, team.began_at + (steps.get(pk, 0) if arm.in_steps else then))
        gained = [
            (gain, _x(arm, team.began_at + (gain.step_number if arm.in_steps else gain.at)))
            for gain in found[pk]
        ]
        parent = rows.get(team.parent_id or 0)
        yield Lane(
            team=team,
            state=_state(team, so_far=then < now),
            position=position,
            start=_x(arm, team.began_at),
            end=_x(arm, position),
            # What a team starts from is handed in at step 0, and is no gain of its own.
            gains=sorted({round(x) for gain, x in gained if gain.step_number}),
            best=gained[-1][1] if gained and team is teams[0] else None,
            source=by_id.get(team.parent_id or replaced.get(pk, 0)),
            rise=0 if parent is None else ROW * (row - parent),
        )


def _family_order(teams: Sequence[Team]) -> Iterator[Team]:
    """Put forks under their parent, the latest first, so that no branch crosses a lane.

    Any other replacement comes after the team that it replaced.
    """
    drawn, forks = {team.pk for team in teams}, defaultdict(list)
    for team in teams:
        forks[team.parent_id if team.parent_id in drawn else None].append(team)

    def family(team: Team) -> Iterator[Team]:
        yield team
        for fork in sorted(forks[team.pk], key=lambda each: -each.number):
            yield from family(fork)

    for first in sorted(forks[None], key=lambda each: (each.lane_number, each.number)):
        yield from family(first)


def _state(team: Team, *, so_far: bool) -> State:
    """`so_far` tells whether the team is drawn short of where it has got to since."""
    if team.stop_reason == TeamStop.RETIRED:
        return State.RETIRED
    if team.waits:
        return State.WAITING
    if so_far or team.status in Team.ACTIVE:
        return State.WORKING
    return State.ENDED if team.ended_at and team.started_at else State.QUEUED


def _marks(arm: Arm) -> list[Tick]:
    xs = [_x(arm, position) for position in arm.marks]
    wide = list(_spaced(xs, WIDE_LABEL))
    narrow = list(_spaced(wide, NARROW_LABEL))
    return [Tick(x, at, x in wide, x in narrow) for x, at in zip(xs, arm.marks, strict=True)]


def _spaced(xs: Sequence[float], label: float) -> Iterator[float]:
    """Yield those whose labels clear each other, the 0 at the start and the limit at the end."""
    free = 0.75 * label
    for x in xs:
        if free <= x <= 100 - 1.75 * label:
            free = x + label
            yield x


def _x(arm: Arm, position: float) -> float:
    return round(min(100 * position / arm.limit, 100), 2)
