"""A run is wound up in order: its agents end, then their teams, and last the experiment."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from inputs.text import storable_text
from teams.actions import locks, statements
from teams.actions.ledger import calls, spending
from teams.actions.lifecycle.leases import Lease, LeaseLost
from teams.actions.lifecycle.moves import AgentMove, ExperimentMove, TeamMove
from teams.actions.messages import assignments, events, log
from teams.actions.scoring import evaluating
from teams.models import (
    Agent,
    AgentStatus,
    AgentStop,
    Arm,
    Evaluation,
    Experiment,
    ExperimentStop,
    LogKind,
    Role,
    Team,
    Worker,
)
from teams.models.agents import LEAD
from teams.models.teams import clock
from teams.queries import causes, losses

# A run that goes on ends so many teams at a time, as its verdicts wait for its lock meanwhile.
TEAMS_AT_ONCE = 100
MOVE_AFTER = {
    ExperimentStop.STOPPED: ExperimentMove.STOP,
    ExperimentStop.ERROR: ExperimentMove.FAIL,
}
# This keeps an extension out, and lets the arm's agents end side by side.
_SHARE_ARM = "SELECT FROM teams_arm WHERE id = %(arm)s FOR SHARE"


@transaction.atomic
def end_agent(lease: Lease, reason: AgentStop, detail: str = "") -> None:
    """End the agent. If an extension has just removed the reason, it raises LeaseLost to go on."""
    agent = Agent.objects.filter(pk=lease.agent.pk)
    statements.first_row(_SHARE_ARM, arm=lease.agent.team.arm_id)
    arms = Arm.objects.select_related("experiment")
    arm, at = arms.filter(pk=lease.agent.team.arm_id).first(), lease.clock()
    lease.fence()
    assert arm, "the run of an agent that is held has not been deleted"
    AgentMove.END.apply(agent, stop_reason=reason, ended_at=at, detail=storable_text(detail))
    if not arm.experiment.stop_reason and _was_extended(agent.get(), arm):
        raise LeaseLost("the experiment was extended")
    if spending.hourly_rate(lease.agent.kind):
        spending.charge_last_time(lease.agent.kind, agent)
    calls.abandon([lease.agent], "cancelled")
    assignments.wake_followers(lease.agent)


def _was_extended(ended: Agent, arm: Arm) -> bool:
    """Tell whether the agent's limit was raised, or the teammates that it follows were revived."""
    if ended.followed_teammates:
        live = Agent.objects.filter(team=ended.team_id).exclude(status=AgentStatus.FINISHED)
        return (live if ended.is_lead else live.filter(number=LEAD)).exists()
    if ended.detail:
        return False
    team = ended.team
    team.arm = arm
    if ended.stop_reason == AgentStop.TIME_LIMIT:
        return (ended.ended_at or 0) < team.time_limit
    return ended.stop_reason == AgentStop.MAX_STEPS and ended.step_count < (team.max_steps or 0)


@transaction.atomic
def wind_up(experiment_id: int, *, overdue: bool = False) -> None:
    """Close whatever of the experiment is over. This may be called at any time, from anywhere.

    A run does not wait for its scores if it is `overdue`, or if a person has stopped it and no
    worker can score it. Its scores then come after its end.
    """
    locks.take_runs([experiment_id])
    live = Experiment.objects.filter(pk=experiment_id, status__in=Experiment.LIVE)
    if (experiment := live.select_related("problem").first()) is None:
        return
    if experiment.stop_requested and not overdue:
        overdue = not Worker.objects.can_run(Role.EVALUATIONS, experiment.problem.scoring_needs)
    most = None if experiment.stop_reason or overdue else TEAMS_AT_ONCE
    _end_waiting_agents(experiment, most)
    for team in _teams_at_rest(experiment, overdue=overdue)[:most]:
        finals = experiment.problem.at_deadline and evaluating.queue_finals(team)
        if overdue:
            _close_team(team)
            evaluating.confirm_if_ended(team.pk)
        elif not finals and not evaluating.queue_confirmations(team):
            _close_team(team)
    if not experiment.teams.filter(status__in=Team.LIVE).exists():
        _close(Experiment.objects.select_for_update(no_key=True).get(pk=experiment_id))


def _end_waiting_agents(experiment: Experiment, most_teams: int | None) -> None:
    """End the agents of an ending run or team that no worker holds, as they can't do it."""
    waiting = Agent.objects.filter(status__in=(AgentStatus.QUEUED, AgentStatus.DISPATCHED))
    teams = experiment.teams.filter(Exists(waiting.filter(team=OuterRef("pk"))))
    ending = teams if experiment.stop_reason else teams.exclude(stop_reason="")
    for team_id, own_reason, at in ending.values_list("pk", "stop_reason", clock())[:most_teams]:
        reason = AgentStop.caused_by(own_reason or experiment.stop_reason)
        AgentMove.END_WAITING.apply(waiting.filter(team=team_id), stop_reason=reason, ended_at=at)


def _teams_at_rest(experiment: Experiment, *, overdue: bool) -> QuerySet[Team]:
    working = Agent.objects.filter(team=OuterRef("pk")).exclude(status=AgentStatus.FINISHED)
    unscored = Evaluation.objects.filter(
        submission__team=OuterRef("pk"), progress__in=Evaluation.PENDING
    )
    at_rest = experiment.teams.filter(~Exists(working), status__in=Team.LIVE)
    return at_rest if overdue else at_rest.filter(~Exists(unscored))


def _close_team(team: Team) -> None:
    members = list(team.agents.all())
    if losses.is_lost(members, losses.verdicts(team.submissions.all())[team.pk]):
        move = TeamMove.LOSE
    else:
        move = TeamMove.FINISH if team.started_at else TeamMove.NEVER_START
    elapsed = max(agent.ended_at or 0 for agent in members)
    move.apply(Team.objects.filter(pk=team.pk), elapsed=elapsed)
    events.changed(events.group("team", team.pk), events.group("experiment", team.experiment_id))


def _close(experiment: Experiment) -> None:
    reason = ExperimentStop(experiment.stop_reason or ExperimentStop.COMPLETED)
    detail = experiment.detail
    if reason not in MOVE_AFTER:
        lost = causes.lost_teams(experiment)
        if failure := causes.failure(experiment, lost):
            reason, detail = ExperimentStop.ERROR, failure
        else:
            detail = " ".join(filter(None, [detail, causes.stalled_teams(experiment), lost]))
    move = MOVE_AFTER.get(reason, ExperimentMove.FINISH)
    move.apply(Experiment.objects.filter(pk=experiment.pk), stop_reason=reason, detail=detail)
    log.record(experiment, LogKind(move.target), f"{reason.label}. {detail}".strip())
