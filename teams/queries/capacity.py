"""These queries tell whether the deployment's workers have the resources that a problem needs."""

from collections.abc import Collection

from django.conf import settings

from teams.models import Role, Worker
from verifiers.problem import Problem


def lacking(scoring: Collection[str], working: Collection[str]) -> str:
    """Say which resources for scoring, or for agents, no worker has.

    Return "" if none is missing.
    """
    for role, names in ((Role.EVALUATIONS, scoring), (Role.AGENTS, working)):
        if names and not Worker.objects.offer(role, names):
            return f"it needs {' and '.join(names)}, which no worker for {role} has"
    return ""


def unavailable(problem: Problem) -> str:
    """Say why the problem can't be launched, or return "" if it can.

    This machine's resources count too, as its workers may be yet to start.
    """
    scoring, working = problem.config.resources, problem.config.agent.resources
    here: str = settings.PAT_RESOURCES.lacking([*scoring, *working])
    return here if here and lacking(scoring, working) else ""
