"""What the deployment's workers can do."""

from collections.abc import Collection

from django.conf import settings

from teams.models import Role, Worker
from verifiers.problem import Problem


def lacking(scoring: Collection[str], working: Collection[str]) -> str:
    """Why no worker can hold these for an evaluation, or those for an agent; empty if one can."""
    for role, names in ((Role.EVALUATIONS, scoring), (Role.AGENTS, working)):
        if names and not Worker.objects.offer(role, names):
            return f"it needs {' and '.join(names)}, which no worker for {role} has"
    return ""


def unavailable(problem: Problem) -> str:
    """Why it can't be launched; empty if it can. This machine's workers may be yet to start."""
    scoring, working = problem.config.resources, problem.config.agent.resources
    here: str = settings.PAT_RESOURCES.lacking([*scoring, *working])
    return here if here and lacking(scoring, working) else ""
