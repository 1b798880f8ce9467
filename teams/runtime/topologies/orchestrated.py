"""A lead and its members wait for each other here, with no model call, until the other ends."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from django.db.models import F, QuerySet

from teams.actions.messages import assignments
from teams.models import Agent, AgentStatus, AgentStop, Assignment
from teams.models.agents import LEAD, LEAD_ENDED, MEMBERS_ENDED
from teams.queries import corrections
from teams.queries.assignments import current_assignment
from teams.runtime import prompts
from teams.runtime.agent.thread import AgentEnds, AgentThread

T = TypeVar("T")


def briefing(thread: AgentThread) -> str:
    """Return what follows the prompt. A member waits here for its first assignment."""
    agent = thread.agent
    if not agent.team.arm.orchestrated or agent.is_lead:
        return ""
    first = agent.assignments.first() or next_assignment(thread)
    assignments.end_idling(thread.lease)
    return f"\n\n{prompts.render('assignment', assignment=first)}"


def reminder(thread: AgentThread) -> str:
    """Repeat what the agent may have missed of its team. A member waits for an assignment."""
    team = thread.agent.team
    if not team.arm.orchestrated:
        return ""
    if not thread.agent.is_lead:
        return f"\n\n{prompts.render('assignment', assignment=next_assignment(thread))}"
    heard = team.assignments.exclude(collect_key="").select_related("agent")
    latest = reversed(heard.order_by(F("reported_at").desc(nulls_last=True))[: team.arm.team_size])
    return f"\n\n{told}" if (told := in_words(latest)) else ""


def in_words(heard: Iterable[Assignment]) -> str:
    """Return the assignments' reports as the lead is told them."""
    return "\n\n".join(map(_report, corrections.marked(heard)))


def _report(assignment: Assignment) -> str:
    heading = f"Worker {assignment.agent.number}, on assignment {assignment.number}"
    if not assignment.report_key:
        return f"{heading}: it has ended without a report, and takes no more work."
    correction = corrections.of_marked(assignment)
    best = correction.score if correction else assignment.stamp
    score = "" if best is None else f" (best score {best!r})"
    if correction and correction.disqualified:
        score = " (its best was disqualified)"
    return f"{heading}{score}:\n{assignment.report}"


def next_assignment(thread: AgentThread) -> Assignment:
    """Wait for the member's next assignment. Raise AgentEnds if the lead has ended without one."""
    lead = thread.agent.team.agents.filter(number=LEAD)

    def probe() -> Assignment | None:
        ending = _ending_with(lead, LEAD_ENDED)  # first, so no last task is missed
        found = current_assignment(thread.agent)
        if ending and not found:
            raise ending
        return found

    return _idle_until(thread, probe)


def next_reports(thread: AgentThread, key: str) -> list[Assignment]:
    """Wait for new reports, and return an empty list if none can come.

    It raises AgentEnds once every member has ended and been heard.
    """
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
    """Return an ending if the others have all ended, and else None.

    The ending has their reason, so that an extension revives them all together.
    """
    rows = list(others.values_list("status", "stop_reason"))
    if any(status != AgentStatus.FINISHED for status, _ in rows):
        return None
    reasons = {AgentStop(reason) for _, reason in rows}
    return AgentEnds(min(reasons, key=list(AgentStop).index), detail)  # limits come first
