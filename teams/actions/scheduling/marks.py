"""A team under a schedule has a next mark. There it waits for a decision, with its clock stopped.

By time, a team has reached its mark once its clock has. By steps, each agent waits after the mark's
step, and the team has reached it once none of them can do more.
"""

from collections.abc import Collection

from django.db.models import Exists, F, Max, OuterRef, Q
from django.db.models.functions import Greatest, Now

from teams.actions.messages import events
from teams.models import Activity, Agent, AgentStatus, Arm, Assignment, Step, Submission, Team
from teams.models.agents import LEAD
from teams.models.teams import clock, time_limit


def column(arm: Arm) -> str:
    """Name the column that holds the next mark of the arm's teams."""
    return "mark_step" if arm.in_steps else "mark_time"


def set_first(arm: Arm, team: Team, passed: int = 0) -> None:
    """Give a team that is not yet stored its mark, once its repeat has `passed` so many."""
    if arm.schedule_patience:
        setattr(team, column(arm), arm.schedule_patience)
    elif ahead := arm.marks[passed:]:
        setattr(team, column(arm), ahead[0] - team.began_at)


def move_on(arm: Arm, team_ids: Collection[int], passed: int) -> None:
    """Let these teams go on to the next mark, now that their repeat has `passed` so many."""
    ahead, before = arm.marks[passed:], F("steps_before" if arm.in_steps else "seconds_before")
    teams = Team.objects.filter(pk__in=team_ids)
    teams.update(waiting_since=None, **{column(arm): ahead[0] - before if ahead else None})


def gained_at(arm: Arm, gain: Submission) -> float:
    """Return from where in its team's work a gain renews the patience of `restart`.

    A lead may take many steps to a member's one, so there it is the furthest step of any agent.
    """
    own = float(getattr(gain, arm.position_column))
    if not (arm.in_steps and arm.orchestrated):
        return own
    taken = Step.objects.filter(agent__team=gain.team_id, created_at__lte=gain.created_at)
    return max(own, float(taken.aggregate(last=Max("number", default=0))["last"]))


def follow_gain(submission: Submission) -> None:
    """Under `restart`, put the team's mark off, so that a team which gains never stops there."""
    arm = submission.agent.team.arm
    if arm.schedule_patience:
        mark, position = column(arm), getattr(submission, arm.position_column)
        in_time = Q((f"{mark}__gte", position), waiting_since=None)
        later = Greatest(mark, gained_at(arm, submission) + arm.schedule_patience)
        Team.objects.filter(in_time, pk=submission.team_id).update(**{mark: later})


def hold(team_ids: Collection[int]) -> None:
    """Make those of the teams wait that have reached their marks. The caller holds their rows."""
    by_time = Q(mark_time__lte=clock(), mark_time__lt=time_limit())
    working = Team.objects.filter(pk__in=team_ids, waiting_since=None, stop_reason="")
    reached = dict(working.filter(by_time | _all_steps_taken()).values_list("pk", "experiment"))
    if reached:
        Team.objects.filter(pk__in=reached).update(waiting_since=Now())
        events.changed(*(events.group("team", pk) for pk in reached))
        for run_id in set(reached.values()):
            events.experiment_changed(run_id)


def _all_steps_taken() -> Q:
    """In an orchestrated team, one who waits for an agent at the mark can do no more either."""
    members = Agent.objects.filter(team=OuterRef("pk")).exclude(status=AgentStatus.FINISHED)
    at_mark = Q(activity=Activity.AT_MARK, step_count__gte=F("team__mark_step"))
    task = Assignment.objects.filter(agent=OuterRef("pk"), report_key="")
    awaited = Assignment.objects.filter(team=OuterRef("team"), collect_key="")
    news = awaited.filter(~Q(report_key="") | Q(agent__status=AgentStatus.FINISHED))
    lead_waits = Q(Exists(awaited), ~Exists(news), number=LEAD)
    member_waits = ~Q(number=LEAD) & ~Exists(task)
    idle = Q(activity=Activity.IDLE) & (lead_waits | member_waits)
    return Q(Exists(members.filter(at_mark)), ~Exists(members.exclude(at_mark | idle)))
