"""Winding up: agents end, then their teams, and last the experiment."""

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now

from inputs.text import storable_text
from teams.actions import locks
from teams.actions.ledger import calls, spending
from teams.actions.lifecycle.leases import Lease, LeaseLost
from teams.actions.lifecycle.pausing import UNPAUSED
from teams.actions.messages import events, log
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
    Status,
    Submission,
    Team,
    TeamStatus,
)
from teams.models.submissions import SCORER_CRASHED, START, UNSCORED
from teams.models.teams import clock
from teams.queries import losses
from teams.queries.privacy import TEAMS_WERE_LOST
from verifiers.verdict import Verdict

STATUS_AFTER = {ExperimentStop.STOPPED: Status.STOPPED, ExperimentStop.ERROR: Status.FAILED}


@transaction.atomic
def end_agent(lease: Lease, reason: AgentStop, detail: str = "") -> None:
    """Raises LeaseLost, so that the agent starts again, if its limit has just been raised."""
    agent = Agent.objects.filter(pk=lease.agent.pk)
    arm = Arm.objects.select_related("experiment").select_for_update(no_key=True, of=["self"])
    arm_now, at = arm.get(pk=lease.agent.team.arm_id), lease.clock()
    lease.fence(**_ended(reason, at), detail=storable_text(detail))
    has_time = reason is AgentStop.TIME_LIMIT and at < arm_now.time_limit
    has_steps = reason is AgentStop.MAX_STEPS and agent.get().step_count < (arm_now.max_steps or 0)
    # With a detail, it ends for want of teammates, and not by a limit of its own.
    if (has_time or has_steps) and not detail and not arm_now.experiment.stop_reason:
        raise LeaseLost("the experiment was extended")
    if spending.hourly_rate(arm_now):
        spending.charge_time(arm_now, agent)
    calls.abandon(lease.agent, "cancelled")


@transaction.atomic
def wind_up(experiment_id: int, *, overdue: bool = False) -> None:
    """Close whatever of the experiment is over. May be called at any time, from anywhere.

    One that is `overdue` does not wait for its scores, which then come after its end.
    """
    locks.take(locks.Lock.ADMISSION)
    experiment = Experiment.objects.get(pk=experiment_id)
    if not experiment.live:
        return
    if experiment.stop_reason:
        _end_idle_agents(experiment)
    for team in _teams_at_rest(experiment, overdue=overdue):
        finals = experiment.problem.at_deadline and evaluating.queue_finals(team)
        if overdue:
            _close_team(team)  # first, so that a late verdict is either seen here or sees this
            evaluating.confirm_if_ended(team.pk)
        elif not finals and not evaluating.queue_confirmations(team):
            _close_team(team)
    if not experiment.teams.filter(status__in=Team.LIVE).exists():
        _close(Experiment.objects.select_for_update(no_key=True).get(pk=experiment_id))


def _ended(reason: AgentStop, at: float) -> dict[str, object]:
    return {
        "status": AgentStatus.FINISHED,
        "stop_reason": reason,
        "ended_at": at,
        "activity": "",
        "worker_id": None,
    }


def _end_idle_agents(experiment: Experiment) -> None:
    """Those that no worker holds, and so can't end themselves."""
    idle = Agent.objects.filter(status__in=(AgentStatus.QUEUED, AgentStatus.DISPATCHED))
    teams = experiment.teams.filter(Exists(idle.filter(team=OuterRef("pk"))))
    for team_id, at in teams.values_list("pk", clock()):
        idle.filter(team_id=team_id).update(
            **_ended(AgentStop.caused_by(experiment.stop_reason), at)
        )


def _teams_at_rest(experiment: Experiment, *, overdue: bool) -> list[Team]:
    working = Agent.objects.filter(team=OuterRef("pk")).exclude(status=AgentStatus.FINISHED)
    unscored = Evaluation.objects.filter(
        submission__team=OuterRef("pk"), progress__in=Evaluation.PENDING
    )
    at_rest = experiment.teams.filter(~Exists(working), status__in=Team.LIVE)
    return list(at_rest if overdue else at_rest.filter(~Exists(unscored)))


def _close_team(team: Team) -> None:
    members = list(team.agents.all())
    if losses.is_lost(members, losses.verdicts(team.submissions.all())[team.pk]):
        status = TeamStatus.LOST
    else:
        status = TeamStatus.FINISHED if team.started_at else TeamStatus.UNSTARTED
    Team.objects.filter(pk=team.pk).update(
        status=status,
        elapsed=max(agent.ended_at or 0 for agent in members),
        ticked_at=None,
        ended_at=Now(),
    )
    events.changed(events.group("team", team.pk), events.group("experiment", team.experiment_id))


def _close(experiment: Experiment) -> None:
    reason = ExperimentStop(experiment.stop_reason or ExperimentStop.COMPLETED)
    detail = experiment.detail
    if reason not in STATUS_AFTER:
        lost = _losses(experiment)
        hopeless = not _own_work(experiment).exclude(score=None).exists() and not _awaits_scores(
            experiment
        )
        if failure := _silent_model(experiment) or (hopeless and (lost or _no_verdict(experiment))):
            reason, detail = ExperimentStop.ERROR, failure
        else:
            detail = f"{detail} {lost}".strip()
    status = STATUS_AFTER.get(reason, Status.FINISHED)
    Experiment.objects.filter(pk=experiment.pk).update(
        status=status, stop_reason=reason, detail=detail, ended_at=Now(), **UNPAUSED
    )
    log.record(experiment, LogKind(status), f"{reason.label}. {detail}".strip())


def _own_work(experiment: Experiment) -> QuerySet[Submission]:
    """Return what the agents handed in themselves. A valid start does not make a run a success."""
    return Submission.objects.filter(team__experiment=experiment).exclude(START)


def _no_verdict(experiment: Experiment) -> str:
    """With no valid starter to try, the judge can't tell a broken scorer from bad solutions."""
    judged = _own_work(experiment).exclude(verdict=UNSCORED)
    if judged.exists() and not judged.exclude(SCORER_CRASHED).exists():
        return "The scorer crashed on everything that was handed in."
    return ""


def _awaits_scores(experiment: Experiment) -> bool:
    pending = Evaluation.objects.filter(progress__in=Evaluation.PENDING)
    return pending.filter(submission__team__experiment=experiment).exists()


def _losses(experiment: Experiment) -> str:
    lost = experiment.teams.filter(status=TeamStatus.LOST)
    if not lost:
        return ""
    crashes = Agent.objects.filter(team__in=lost, stop_reason=AgentStop.ERROR)
    errors = Submission.objects.filter(team__in=lost, verdict=Verdict.ERROR)
    cause = (
        crashes.values_list("detail", flat=True).first()
        or errors.values_list("feedback", flat=True).first()
    )
    return f"{len(lost)} of {experiment.teams.count()} {TEAMS_WERE_LOST} {cause}"


def _silent_model(experiment: Experiment) -> str:
    """Names a model that was called and never answered, unless others ended the run first."""
    if experiment.stop_reason == ExperimentStop.TARGET_SCORE:
        return ""
    for arm in experiment.arms.all():
        unanswered = experiment.calls.filter(agent__team__arm=arm)
        answered = Agent.objects.filter(team__arm=arm, step_count__gt=0)
        if arm.model and unanswered.exists() and not answered.exists():
            failed = unanswered.exclude(detail="").last()
            cause = failed.detail if failed else "Its calls were still open when time ran out."
            return f"{arm.model.name} at {arm.model.base_url} never answered. {cause}"
    return ""
