"""The waits in an orchestrated team. They make no model call, and none outlasts its point."""

from collections.abc import Callable
from typing import TypeVar

from django.db.models import F, QuerySet

from teams.actions.messages import assignments
from teams.models import Agent, AgentStatus, AgentStop, Assignment
from teams.models.agents import LEAD, LEAD_ENDED, MEMBERS_ENDED
from teams.queries.assignments import current_assignment
from teams.runtime import prompts
from teams.runtime.agent.thread import AgentEnds, AgentThread

T = TypeVar("T")


def briefing(thread: AgentThread) -> str:
    """What follows the prompt. For a worker that is its first assignment, which it waits for."""
    agent = thread.agent
    if not agent.team.arm.orchestrated or agent.is_lead:
        return ""
    first = agent.assignments.first() or next_assignment(thread)
    assignments.end_idling(thread.lease)
    return f"\n\n{prompts.render('assignment', assignment=first)}"


def reminder(thread: AgentThread) -> str:
    """For an agent that may have missed its tool's last answer. A worker waits for a task."""
    team = thread.agent.team
    if not team.arm.orchestrated:
        return ""
    if not thread.agent.is_lead:
        return f"\n\n{prompts.render('assignment', assignment=next_assignment(thread))}"
    heard = team.assignments.exclude(collect_key="").select_related("agent")
    latest = reversed(heard.order_by(F("reported_at").desc(nulls_last=True))[: team.arm.team_size])
    return "".join(f"\n\n{in_words(assignment)}" for assignment in latest)


def in_words(assignment: Assignment) -> str:
    """Its report, as the lead is told it."""
    heading = f"Worker {assignment.agent.number}, on assignment {assignment.number}"
    if not assignment.report_key:
        return f"{heading}: it has ended without a report, and takes no more work."
    score = "" if assignment.stamp is None else f" (best score {assignment.stamp!r})"
    return f"{heading}{score}:\n{assignment.report}"


def next_assignment(thread: AgentThread) -> Assignment:
    """Raises AgentEnds if there is none and the lead has ended."""
    lead = thread.agent.team.agents.filter(number=LEAD)

    def probe() -> Assignment | None:
        ending = _ending_with(lead, LEAD_ENDED)  # first, so no last task is missed
        found = current_assignment(thread.agent)
        if ending and not found:
            raise ending
        return found

    return _idle_until(thread, probe)


def next_reports(thread: AgentThread, key: str) -> list[Assignment]:
    """Empty if none can come. Raises AgentEnds once every worker has ended and been heard."""
    team = thread.agent.team

    def probe() -> tuple[list[Assignment]] | None:
        ending = _ending_with(team.agents.exclude(number=LEAD), MEMBERS_ENDED)
        awaited = team.assignments.filter(collect_key="").exists()
        news = assignments.collect(thread.lease, key)
        if ending and not news:
            raise ending
        return (news,) if news or not awaited else None

    return _idle_until(thread, probe)[0]


def _idle_until(thread: AgentThread, probe: Callable[[], T | None]) -> T:
    assignments.begin_idling(thread.lease)
    found = thread.wait_for(probe)
    assignments.end_idling(thread.lease)
    return found


def _ending_with(others: QuerySet[Agent], detail: str) -> AgentEnds | None:
    """If they have all ended: for their reason, so that an extension revives them together."""
    rows = list(others.values_list("status", "stop_reason"))
    if any(status != AgentStatus.FINISHED for status, _ in rows):
        return None
    reasons = {AgentStop(reason) for _, reason in rows}
    return AgentEnds(min(reasons, key=list(AgentStop).index), detail)  # limits come first
