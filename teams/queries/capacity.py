"""These queries tell what each job needs, and whether the deployment's workers have it."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from django.conf import settings
from django.db.models import Exists, OuterRef
from rich.filesize import decimal

from sandbox import docker_address
from teams.models import (
    Arm,
    Evaluation,
    EvaluationProgress,
    Experiment,
    ProblemVersion,
    Role,
    Team,
    Worker,
)
from teams.spec.needs import Needs, Offer, lacked_by_all
from teams.spec.schema import ArmSpec
from verifiers import availability
from verifiers.listing import Entry
from verifiers.problem import Problem

AnyProblem = TypeVar("AnyProblem", bound=Problem | Entry)


def scoring_needs(problem: Problem | Entry) -> Needs:
    """Only tests in an image refuse a machine that is smaller than the problem's limits."""
    config = problem.config
    return Needs(
        resources=frozenset(config.resources),
        docker=problem.has_image,
        cpus=config.limits.cpus,
        memory=config.limits.memory,
        data=_data(problem, {"run", "score"}),
        makes_do=not config.score.in_image,
    )


def agent_needs(problem: Problem | Entry) -> Needs:
    resources = frozenset(problem.config.agent.resources)
    return Needs(resources, problem.has_image, data=_data(problem, {"agent"}))


def _data(problem: Problem | Entry, readers: set[str]) -> frozenset[tuple[str, str]]:
    """Paths are known once the problem is prepared."""
    recorded = problem.sources.data if isinstance(problem, Problem) else {}
    read = (name for name, data in problem.config.data.items() if readers & {*data.visible_to})
    return frozenset((name, str(recorded[name].path)) for name in read if name in recorded)


def awaiting_scores() -> dict[int, Needs]:
    """Give the needs of the evaluations that wait for a worker, by their problem's id."""
    queued = Evaluation.objects.filter(problem=OuterRef("pk"), progress=EvaluationProgress.QUEUED)
    problems = ProblemVersion.objects.filter(Exists(queued)).only("resources", "needs")
    return {problem.pk: problem.scoring_needs for problem in problems}


def scorable() -> list[int]:
    """List the problems whose waiting evaluations some worker can take."""
    if not (waiting := awaiting_scores()):
        return []
    offers = Worker.objects.offers(Role.EVALUATIONS)
    return [pk for pk, needs in waiting.items() if any(offer.meets(needs) for offer in offers)]


def lacking(role: Role, needs: Needs, offers: Collection[Offer]) -> str:
    """Say what such a job needs that none of that role's workers has, or return ""."""
    lacked = lacked_by_all(needs, offers)
    return lacked and f"it needs {lacked}, which no worker for {role} has"


def unscorable(problem: ProblemVersion, scorers: Collection[Offer]) -> str:
    """Say why none of these workers can score the problem, or return "".

    With no worker at all only a resource is missed, as the only one may be restarting.
    """
    needs = problem.scoring_needs
    return lacking(Role.EVALUATIONS, needs if scorers else Needs(needs.resources), scorers)


def hold_up(experiment: Experiment) -> str:
    """Say what the run's scoring or its agents that have yet to end need and no worker has."""
    offers = Worker.objects.offers(Role.AGENTS)
    arms = Arm.objects.filter(experiment=experiment, teams__status__in=Team.LIVE).distinct()
    every = [it if offers else Needs(it.resources) for it in arms.needs().values()]
    reasons = [unscorable(experiment.problem, Worker.objects.offers(Role.EVALUATIONS))]
    return next(filter(None, reasons + [lacking(Role.AGENTS, it, offers) for it in every]), "")


def workers_may_come() -> bool:
    """Tell whether to wait for a worker that is not there, as after `pat slurm start`."""
    return bool(settings.PAT_WAIT_FOR_WORKERS or settings.PAT_SLURM_REQUEST.exists())


def unavailable(problem: Problem | Entry) -> str:
    """Say why the problem can't be launched, or return "" if it can."""
    [(_, reason)] = with_reasons([problem])
    return reason


def with_reasons(problems: Collection[AnyProblem]) -> list[tuple[AnyProblem, str]]:
    """Pair each problem with why it can't be launched, or "". This looks for Docker only once."""
    if workers_may_come():
        return [(problem, "") for problem in problems]
    docker = any(problem.has_image for problem in problems)
    offers = {role: _in_sight(role, docker=docker) for role in Role}

    def reason(problem: AnyProblem) -> str:
        jobs = {Role.EVALUATIONS: scoring_needs(problem), Role.AGENTS: agent_needs(problem)}
        for role, needs in jobs.items():
            if missing := lacking(role, needs, offers[role]):
                return _why_not_here(problem, needs) or missing
        return ""

    return [(problem, reason(problem)) for problem in problems]


def cannot_score(problem: Problem) -> str:
    """Say which resource or size is lacking to score the problem here and on all workers, or ""."""
    needs = replace(scoring_needs(problem), docker=False, data=frozenset())
    missing = lacking(Role.EVALUATIONS, needs, _in_sight(Role.EVALUATIONS))
    return missing and (_why_not_here(problem, needs) or missing)


def beyond_workers(arm: ArmSpec, problem: Problem) -> dict[str, str]:
    """Say which of the arm's `cpus` and `memory` is more than any worker has, by its key."""
    if workers_may_come() or not (arm.cpus or arm.memory):
        return {}
    needs = agent_needs(problem)
    offers = [it for it in _in_sight(Role.AGENTS, docker=needs.docker) if it.meets(needs)]
    remedy = "To wait for a larger worker, start pat with PAT_WAIT_FOR_WORKERS=true"
    found = {}
    for key, sized, write in (
        ("cpus", needs.sized(arm.cpus, None), str),
        ("memory", needs.sized(None, arm.memory), decimal),
    ):
        if able := [offer for offer in offers if offer.meets(sized)]:
            offers = able  # one worker must have both
        elif offers:
            most = write(max(getattr(offer, key) for offer in offers))
            found[key] = f"is more than the {most} that a worker for this arm can give. {remedy}"
    return found


def _in_sight(role: Role, *, docker: bool = False) -> list[Offer]:
    """Give the workers' offers, and this machine's, as its own workers may be yet to start.

    A machine with no sandbox can't tell whether its workers will have Docker, until one is there.
    """
    offers, here = Worker.objects.offers(role), settings.PAT_RESOURCES
    if docker:
        docker = not offers if settings.PAT_SANDBOX == "workers" else not docker_address.absence()
    return [*offers, Offer(here.units, docker, here.cpus, here.memory)]


def _why_not_here(problem: Problem | Entry, needs: Needs) -> str:
    """Give this machine's own reason, which has the remedy."""
    here = settings.PAT_RESOURCES
    reason: str = here.lacking(needs.resources) or availability.too_small(problem.config, here)
    if not reason and needs.docker and settings.PAT_SANDBOX != "workers":
        return availability.without_docker()
    return reason
