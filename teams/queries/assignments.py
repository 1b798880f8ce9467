from teams.models import Agent, Assignment


def current_assignment(member: Agent) -> Assignment | None:
    """Return the oldest assignment that the member has not reported on, if there is one."""
    return member.assignments.filter(report_key="").first()
