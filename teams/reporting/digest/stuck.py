"""A team is stuck if it can't work, if it has lost agents, or if it has long had no gain."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum
from typing import NamedTuple

from django.db.models import Count, F, Q, Value
from django.db.models.functions import Coalesce, Least, Now

from inputs.quantities import roughly
from teams.models import (
    Activity,
    Agent,
    AgentStatus,
    AgentStop,
    Experiment,
    Status,
    Submission,
    Team,
    TeamStatus,
    TeamStop,
)
from teams.models.agents import LEAD_ENDED, MEMBERS_ENDED
from teams.models.teams import clock, time_limit
from teams.queries import seats
from verifiers.verdict import Verdict

LONG_WAIT = timedelta(minutes=5)  # for a worker, or for a model that keeps failing
# A spell with no gain is long from this share of the team's time, within these bounds in seconds.
LONG_SPELL, SHORTEST_SPELL, LONGEST_SPELL = 0.25, 600, 7_200

_ENDINGS = {
    AgentStop.STUCK: "got stuck",
    AgentStop.ERROR: "failed",
    AgentStop.POLICY: "met a safety policy",
    AgentStop.NO_SHOW: "never came",
}


class Trouble(IntEnum):
    """The most pressing comes first."""

    HELD_UP = 0
    AGENTS_ENDED = 1
    NO_GAIN = 2


class _Finding(NamedTuple):
    trouble: Trouble
    extent: float  # of two with the same trouble, the greater comes first
    reason: str


@dataclass(frozen=True)
class StuckTeam:
    team: Team
    reason: str
    faulty: bool  # more is wrong with it than a want of gains


@dataclass(frozen=True)
class Stuck:
    count: int
    among: int  # the teams that are at work, or have ended in the span
    shown: list[StuckTeam]


def stuck_teams(run: Experiment, since: datetime, most: int) -> Stuck:
    """Find the teams that are stuck now, and those that have ended stuck since that time."""
    present = run.teams.filter(Q(status__in=Team.ACTIVE) | Q(ended_at__gt=since))
    spell = Least(clock(), time_limit()) - Coalesce("best_submission__at", 0.0)
    rows = present.exclude(status=TeamStatus.UNSTARTED).prefetch_related("arm")
    teams: list[Team] = list(rows.annotate(spell=spell).order_by("pk"))
    members = _members(run)
    unseated = set(seats.waiting_teams(run)) if any(a.seat_wait for a in run.arms.all()) else set()
    found = {
        team: findings
        for team in teams
        if team.stop_reason != TeamStop.RETIRED
        and (findings := list(_findings(run, team, members[team.pk], unseated=team in unseated)))
    }
    worst = sorted(found, key=lambda team: (found[team][0].trouble, -found[team][0].extent))[:most]
    tries = _verdicts_since_best(worst)

    def described(team: Team) -> StuckTeam:
        reasons = [each.reason for each in found[team]]
        if found[team][-1].trouble is Trouble.NO_GAIN:
            reasons.append(_outcome(tries[team.pk]))
        return StuckTeam(team, ". ".join(reasons) + ".", found[team][0].trouble < Trouble.NO_GAIN)

    return Stuck(len(found), len(teams), [described(team) for team in worst])


def _members(run: Experiment) -> Mapping[int, Counter[str]]:
    """Count each team's agents in each state that matters here, by the team's id."""
    long_ago, own_end = Now() - LONG_WAIT, ~Q(detail__in=(LEAD_ENDED, MEMBERS_ENDED))
    states = {
        "all": Q(),
        "working": Q(stop_reason=""),
        "unclaimed": Q(status=AgentStatus.DISPATCHED, last_heard__lt=long_ago),
        "retrying": Q(stop_reason="", activity=Activity.RETRYING, last_heard__lt=long_ago),
        **{stop.value: Q(stop_reason=stop) & own_end for stop in _ENDINGS},
    }
    agents = Agent.objects.filter(team__experiment=run).order_by()
    last_heard = Coalesce("answered_at", "team__started_at", Value(run.created_at))
    rows = agents.alias(last_heard=last_heard).values("team")
    counts = rows.annotate(**{name: Count("pk", filter=test) for name, test in states.items()})
    return defaultdict(Counter, {row["team"]: Counter(row) for row in counts})


def _findings(
    run: Experiment, team: Team, members: Counter[str], *, unseated: bool
) -> Iterator[_Finding]:
    """Yield what is wrong with the team, the most pressing first."""

    def some(state: str) -> str:
        return "Its agent" if members["all"] == 1 else f"{members[state]:,} of its agents"

    at_work = run.live and not team.ended_at and members["working"] and not team.waits
    if at_work and run.status == Status.RUNNING:
        if unseated:
            yield _Finding(Trouble.HELD_UP, 0, "It waits for its seats to be taken")
        elif members["unclaimed"]:
            yield _Finding(Trouble.HELD_UP, 0, "It waits for a worker, and its clock stands")
        elif team.stalled_at:
            yield _Finding(Trouble.HELD_UP, 0, "Its model does not answer, so its clock stands")
        elif members["retrying"]:
            failing = f"Calls to the model keep failing for {some('retrying').lower()}"
            yield _Finding(Trouble.HELD_UP, 0, failing)
    for stop, words in _ENDINGS.items():
        if members[stop]:
            share = members[stop] / members["all"]
            yield _Finding(Trouble.AGENTS_ENDED, share, f"{some(stop)} {words}")
    spell = vars(team)["spell"]
    long = min(max(LONG_SPELL * team.time_limit, SHORTEST_SPELL), LONGEST_SPELL)
    lacking = "valid score" if team.best_score is None else "gain"
    if team.stop_reason == TeamStop.NO_GAIN:
        yield _Finding(Trouble.NO_GAIN, spell, f"Ended after {roughly(spell)} with no {lacking}")
    elif at_work and spell >= long and not run.problem.at_deadline:
        yield _Finding(Trouble.NO_GAIN, spell, f"No {lacking} for {roughly(spell)}")


def _verdicts_since_best(teams: list[Team]) -> Mapping[int, Counter[str]]:
    best = Coalesce(F("team__best_submission__number"), 0)
    later = Submission.objects.filter(team__in=teams, number__gt=best).order_by()
    found: dict[int, Counter[str]] = defaultdict(Counter)
    for team, verdict, count in later.values_list("team", "verdict").annotate(Count("pk")):
        found[team][verdict] = count
    return found


def _outcome(verdicts: Counter[str]) -> str:
    """Say what became of the hand-ins in a spell with no gain."""
    words = {
        Verdict.VALID: "no better",
        Verdict.ERROR: "not scored for an error",
        "": "waiting for the scorer",
    }
    parts = [f"{count:,} {words.get(each, each)}" for each, count in verdicts.most_common()]
    return f"Hand-ins since: {', '.join(parts)}" if parts else "It handed in nothing in that time"
