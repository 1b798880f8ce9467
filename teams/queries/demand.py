"""These queries tell whether workers are needed, for a cluster on which they come and go."""

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from teams.models import (
    Agent,
    AgentStatus,
    Check,
    Evaluation,
    EvaluationProgress,
    Experiment,
    Status,
    Worker,
)


def waiting() -> set[str]:
    """Name each run and each check that has work waiting for a worker."""
    unplaced = Agent.objects.filter(
        status__in=(AgentStatus.QUEUED, AgentStatus.DISPATCHED),
        team__experiment__in=_going(),
    )
    unscored = Evaluation.objects.filter(progress=EvaluationProgress.QUEUED)
    kinds = {
        "agents of run": unplaced.values_list("team__experiment"),
        "scoring of run": unscored.values_list("submission__agent__team__experiment"),
        "check": _open_checks().filter(worker_id=None).values_list("pk"),
    }
    return {f"{kind} {pk}" for kind, ids in kinds.items() for (pk,) in ids.order_by().distinct()}


def is_busy(home: str) -> bool:
    """Tell whether that machine's workers have work."""
    theirs = Q(worker_id__in=Worker.objects.filter(home=home).values("pk"))
    return (
        Agent.objects.filter(
            theirs, team__experiment__in=_going(), status=AgentStatus.RUNNING
        ).exists()
        or Evaluation.objects.filter(theirs, progress=EvaluationProgress.RUNNING).exists()
        or _open_checks().filter(theirs).exists()
    )


def _going() -> QuerySet[Experiment]:
    """Leave out paused runs, unless their agents must try a model to learn that it is back."""
    unpaused = Q(status__in=(Status.QUEUED, Status.RUNNING))
    return Experiment.objects.filter(unpaused | Q(status=Status.PAUSED, retry_at__isnull=False))


def _open_checks() -> QuerySet[Check]:
    return Check.objects.filter(answer__isnull=True, expires_at__gt=Now())
