"""These actions carry an orchestrated team's messages, between its lead and one member."""

from django.db import transaction
from django.db.models import F, Q
from django.db.models.functions import Coalesce

from teams.actions.lifecycle.leases import Lease
from teams.actions.scheduling import dispatch
from teams.models import Activity, Agent, AgentStatus, Assignment
from teams.models.agents import LEAD
from teams.queries.assignments import current_assignment
from teams.spec.schema import Topology


class Refused(Exception):
    """An assignment can't be given. The message is written for the agent."""


@transaction.atomic
def assign(lead: Lease, key: str, number: int, task: str) -> Assignment:
    """Give the task to the member with that number, or raise Refused."""
    lead.fence()
    team = lead.agent.team
    if earlier := team.assignments.filter(key=key).first():
        return earlier
    if not 1 <= number < team.arm.team_size:
        raise Refused(f"There is no worker {number}. They run from 1 to {team.arm.team_size - 1}.")
    member = team.agents.get(number=number)
    if member.status == AgentStatus.FINISHED:
        raise Refused(f"Worker {number} has ended, and takes no more work.")
    dispatch.wake(member.pk)
    return team.assignments.create(
        agent=member, number=team.assignments.count() + 1, key=key, task=task, at=lead.clock()
    )


@transaction.atomic
def report(member: Lease, key: str, text: str) -> None:
    """Close the member's current assignment."""
    member.fence()
    agent, team = member.agent, member.agent.team
    current = current_assignment(agent)
    if current is None or agent.assignments.filter(report_key=key).exists():
        return
    best = Agent.objects.get(pk=agent.pk).best_score
    Assignment.objects.filter(pk=current.pk).update(
        report_key=key,
        report=text,
        collect_key="",  # if the member had ended and was revived, the lead has yet to hear this
        stamp=None if team.experiment.problem.at_deadline else best,
        reported_at=member.clock(),
    )
    dispatch.wake(team.agents.get(number=LEAD).pk)


@transaction.atomic
def collect(lead: Lease, key: str) -> list[Assignment]:
    """Give the lead the assignments whose member has newly reported or ended."""
    rows = lead.agent.team.assignments.select_related("agent")
    news = rows.filter(~Q(report_key="") | Q(agent__status=AgentStatus.FINISHED), collect_key="")
    if not rows.filter(collect_key=key).exists() and news.exists():
        lead.fence(activity=Activity.WORKING)
        news.update(collect_key=key)
    return list(rows.filter(collect_key=key))


def wake_followers(ended: Agent) -> None:
    """Wake those who may be waiting for an agent that has ended: its members, or else its lead.

    One that is not idle yet is woken too, as it may begin to wait before the ending is committed.
    """
    running = Agent.objects.filter(
        team=ended.team_id, team__arm__topology=Topology.ORCHESTRATED, status=AgentStatus.RUNNING
    )
    followers = running if ended.is_lead else running.filter(number=LEAD)
    for pk in followers.values_list("pk", flat=True):
        dispatch.wake(pk)


@transaction.atomic
def begin_idling(lease: Lease) -> None:
    """Start timing a wait for the team. After a crash, the earlier wait goes on."""
    lease.fence(activity=Activity.IDLE, idle_since=Coalesce("idle_since", lease.clock()))


@transaction.atomic
def end_idling(lease: Lease) -> None:
    waited = Coalesce(lease.clock() - F("idle_since"), 0.0)
    lease.fence(activity=Activity.WORKING, idle_seconds=F("idle_seconds") + waited, idle_since=None)
