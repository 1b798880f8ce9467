"""This table lists every way in which an experiment, a team or an agent may change its status.

Each move is one conditional update. It passes over a row that another writer has moved first, so
nothing is ever changed from a status that its writer did not expect. The constraints on the three
tables refuse whatever no move can make.
"""

from typing import Any

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce, Now

from teams.models import Activity, Agent, AgentStatus, Experiment, Status, Team, TeamStatus
from teams.models.teams import clock


class Move:
    """A move takes rows from any of its `sources` to its `target`, and sets the given columns."""

    def __init__(self, sources: tuple[str, ...], target: str, *only_if: Q, **sets: Any) -> None:
        self.sources, self.target = sources, target
        self.condition = Q(*only_if, status__in=sources)
        self.changes = sets

    def apply(self, rows: QuerySet[Any], **changes: Any) -> int:
        """Move those of the rows that may make this move, and return how many did."""
        # With a join, Django puts the condition in a subquery, which Postgres does not check again
        # after it has waited for a row.
        assert rows.query.count_active_tables() <= 1, "select related rows with a subquery"
        return rows.filter(self.condition).update(status=self.target, **self.changes | changes)


_UNDECIDED = Q(stop_reason="")
_UNPAUSED: dict[str, Any] = {"pause_reason": "", "awaited_model_id": None, "retry_at": None}


class ExperimentMove:
    START = Move((Status.QUEUED,), Status.RUNNING)
    PAUSE = Move(Experiment.LIVE, Status.PAUSED, _UNDECIDED, **_UNPAUSED)
    RESUME = Move((Status.PAUSED,), Status.RUNNING, ~Q(started_at=None), detail="", **_UNPAUSED)
    QUEUE_AGAIN = Move((Status.PAUSED,), Status.QUEUED, Q(started_at=None), detail="", **_UNPAUSED)
    # The run stays live until its agents have ended and their hand-ins are scored.
    DECIDE_END = Move(Experiment.LIVE, Status.RUNNING, _UNDECIDED, **_UNPAUSED)
    FINISH = Move(Experiment.LIVE, Status.FINISHED, ended_at=Now(), **_UNPAUSED)
    STOP = Move(Experiment.LIVE, Status.STOPPED, ended_at=Now(), **_UNPAUSED)
    FAIL = Move(Experiment.LIVE, Status.FAILED, ended_at=Now(), **_UNPAUSED)
    REOPEN = Move(
        Experiment.ENDED,
        Status.RUNNING,
        detail="",
        ended_at=None,
        stop_requested=False,
        archived=False,
    )


_CLOCK_STOPPED: dict[str, Any] = {"ticked_at": None, "stalled_at": None}


class TeamMove:
    ADMIT = Move((TeamStatus.QUEUED,), TeamStatus.STARTING, _UNDECIDED)
    TICK = Move(
        Team.ACTIVE,
        TeamStatus.RUNNING,
        elapsed=clock(),
        ticked_at=Now(),
        stalled_at=None,
        started_at=Coalesce(F("started_at"), Now()),
    )
    SEND_BACK = Move(Team.ACTIVE, TeamStatus.QUEUED, elapsed=clock(), **_CLOCK_STOPPED)
    FINISH = Move(Team.LIVE, TeamStatus.FINISHED, ended_at=Now(), **_CLOCK_STOPPED)
    LOSE = Move(Team.LIVE, TeamStatus.LOST, ended_at=Now(), **_CLOCK_STOPPED)
    NEVER_START = Move(Team.LIVE, TeamStatus.UNSTARTED, ended_at=Now(), **_CLOCK_STOPPED)
    REVIVE = Move(Team.ENDED, TeamStatus.QUEUED, _UNDECIDED, ended_at=None)
    RESCORE = Move(Team.ENDED, TeamStatus.RUNNING, ended_at=None)


_UNHELD: dict[str, Any] = {"activity": "", "worker_id": None}


class AgentMove:
    DISPATCH = Move((AgentStatus.QUEUED,), AgentStatus.DISPATCHED, dispatched_at=Now())
    SEND_BACK = Move((AgentStatus.DISPATCHED,), AgentStatus.QUEUED)
    CLAIM = Move(
        (AgentStatus.DISPATCHED,),
        AgentStatus.RUNNING,
        activity=Activity.STARTING,
        epoch=F("epoch") + 1,
    )
    TAKE_BACK = Move(
        (AgentStatus.RUNNING,),
        AgentStatus.DISPATCHED,
        epoch=F("epoch") + 1,
        restarts=F("restarts") + 1,
        dispatched_at=Now(),
        **_UNHELD,
    )
    END = Move((AgentStatus.RUNNING,), AgentStatus.FINISHED, **_UNHELD)
    END_WAITING = Move((AgentStatus.QUEUED, AgentStatus.DISPATCHED), AgentStatus.FINISHED)
    REVIVE = Move(
        (AgentStatus.FINISHED,),
        AgentStatus.QUEUED,
        Q(stop_reason__in=Agent.LIMITS),
        stop_reason="",
        detail="",
        ended_at=None,
    )
