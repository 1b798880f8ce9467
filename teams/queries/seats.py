"""These queries give a seat's token and address, and tell what state the seat is in."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.core.signing import BadSignature, Signer
from django.db import models
from django.db.models import Count, QuerySet
from django.db.models.functions import Now

from inputs.faults import InputError
from teams.models import Agent, AgentStop, Experiment, Seat, Team
from teams.models.teams import clock

SILENCE = timedelta(minutes=10)  # with no call, after which a seat is shown as silent
TOKEN_PREFIX = "pat-seat-"


class SeatState(models.TextChoices):
    OPEN = "open", "Not taken yet"
    TAKEN = "taken"
    SILENT = "silent"
    LEFT = "left", "Free again"
    ENDED = "ended"


@dataclass(frozen=True)
class Ticket:
    """This is what a token says, once its signature has been checked."""

    agent_id: int
    key: str


def token(seat: Seat) -> str:
    """Give the seat's token. It is not stored, so a copy of the database opens no seat."""
    return _signer().sign(f"{TOKEN_PREFIX}{seat.pk}-{seat.key}")


def ticket(given: str) -> Ticket | None:
    """Read a token without the database, or return None if pat did not make it."""
    try:
        agent_id, key = _signer().unsign(given).removeprefix(TOKEN_PREFIX).split("-")
    except BadSignature:
        return None
    return Ticket(int(agent_id), key)


def _signer() -> Signer:
    return Signer(salt="seat", sep=".")


def url(seat: Seat, site: str) -> str:
    return f"{site}/seats/{seat.pk}/mcp"


def seats() -> QuerySet[Seat]:
    """Return all seats in their teams' order, with what `state` and `time_left` need."""
    found = Seat.objects.select_related("agent__team__arm").defer("tools")
    now = {"now": Now(), "clock": clock("agent__team__")}
    return found.annotate(**now).order_by("agent__team", "agent__number")


def of_agent(agent: Agent) -> Seat:
    """Return the agent's seat, or raise InputError if it has none or has ended."""
    if (seat := seats().filter(agent=agent).first()) is None:
        raise InputError(
            f'Agent {agent.pk} is not a seat: its harness is "{agent.kind.harness}", '
            'and only "external" agents are.'
        )
    if seat.agent.stop_reason:
        raise InputError(f"Agent {agent.pk} has ended, and its token with it. {ending(seat.agent)}")
    return seat


def state(seat: Seat) -> SeatState:
    now: datetime = vars(seat)["now"]
    if seat.agent.stop_reason:
        return SeatState.ENDED
    if seat.called_at is None:
        return SeatState.OPEN
    if seat.held_until is None or seat.held_until <= now:
        return SeatState.LEFT
    return SeatState.SILENT if now - seat.called_at > SILENCE else SeatState.TAKEN


def time_left(seat: Seat) -> float:
    return max(seat.agent.team.time_limit - float(vars(seat)["clock"]), 0)


def ending(agent: Agent) -> str:
    """Say why the agent ended, without the text of any error."""
    if agent.stop_reason == AgentStop.NO_SHOW or agent.followed_teammates:
        return agent.detail
    return f"The reason: {agent.get_stop_reason_display().lower()}."


def empty_seats(team: Team) -> set[int]:
    """Return the ids of the team's agents whose seats are yet to be taken."""
    if not team.arm.seat_wait:
        return set()
    return set(_untaken().filter(agent__team=team).values_list("pk", flat=True))


def waiting_teams(experiment: Experiment) -> QuerySet[Team]:
    """Return the run's teams that wait for seats to be taken, each with how many are `untaken`."""
    teams = experiment.teams.filter(agents__in=_untaken().values("agent")).select_related("arm")
    return teams.annotate(untaken=Count("agents")).order_by("number", "arm__index")


def _untaken() -> QuerySet[Seat]:
    return Seat.objects.filter(agent__stop_reason="", called_at=None)
