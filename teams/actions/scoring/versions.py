"""A run keeps its own copy of its problem, which later edits to the folder can't change."""

from django.db import transaction

from teams.actions import blobs
from teams.models import ProblemVersion
from teams.queries import capacity
from teams.queries.problems import unpacked
from verifiers.problem import Problem


def store_version(problem: Problem, floor: float, slug: str) -> ProblemVersion:
    """Store a problem that is already prepared, so that its data is kept too."""
    config = problem.config
    scoring, agents = capacity.scoring_needs(problem), capacity.agent_needs(problem)
    needs = {"scoring": scoring.to_json(), "agents": agents.to_json()}
    version, _ = ProblemVersion.objects.get_or_create(
        slug=slug,
        blob_id=blobs.store_files(problem.snapshot()),
        defaults={
            "title": config.title,
            "direction": config.direction,
            "floor": floor,
            "statement": problem.statement,
            "scoring": config.scoring,
            "deterministic": config.deterministic,
            "confirmations": config.confirm.repeats,
            "resources": config.resources,
            "agent_resources": config.agent.resources,
            "needs": needs,
        },
    )
    if not version.needs:  # an earlier release stored it
        version.needs = needs
        version.save(update_fields=["needs"])
    # This machine's cache has a copy. The unpacked one tells a sweep what to drop from there.
    transaction.on_commit(lambda: unpacked(version), robust=True)
    return version
