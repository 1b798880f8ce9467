"""A run with `finish_by` is ended early enough for its scoring to be done by that time."""

from datetime import timedelta

from django.db.models import Max
from django.db.models.functions import Now

from teams.actions.lifecycle import control, endings
from teams.models import (
    Agent,
    Evaluation,
    EvaluationProgress,
    Experiment,
    ExperimentStop,
    Role,
    Team,
    Worker,
)
from teams.queries.problems import unpacked

WINDING_UP = 3.0  # seconds for agents to hear of the end, and again for the record to be closed


def enforce(experiment_id: int) -> None:
    timed = Experiment.objects.filter(pk=experiment_id, finish_by__isnull=False).annotate(now=Now())
    if (experiment := timed.first()) is None:
        return
    assert experiment.finish_by
    left = (experiment.finish_by - experiment.now) / timedelta(seconds=1)
    half = (experiment.finish_by - experiment.created_at) / timedelta(seconds=2)
    if left < 2 * WINDING_UP + min(_scoring_seconds(experiment), half):
        detail = f"Ended in time for finish_by, {experiment.finish_by:%Y-%m-%d %H:%M:%S %Z}."
        control.decide_end(experiment.pk, ExperimentStop.COMPLETED, detail)
    if left < WINDING_UP:
        endings.wind_up(experiment.pk, overdue=True)


def _scoring_seconds(experiment: Experiment) -> float:
    """Guess cautiously how long the queue takes to empty, from its slowest recent evaluation."""
    mine = Evaluation.objects.filter(submission__team__experiment=experiment)
    recent = mine.filter(progress=EvaluationProgress.DONE).order_by("-pk")[:50]
    slowest = recent.aggregate(seconds=Max("seconds", default=0))["seconds"]
    waiting = Evaluation.objects.filter(progress__in=Evaluation.PENDING).count()
    # Still to come: each team's confirmations, and under deadline scoring each agent's files.
    teams = experiment.teams.filter(status__in=Team.ACTIVE)
    waiting += teams.count() * experiment.problem.confirmations
    if experiment.problem.at_deadline:
        waiting += Agent.objects.filter(team__in=teams).count()
        config = unpacked(experiment.problem).config
        slowest = slowest or config.score.timeout + (config.run.timeout if config.run else 0)
    scorers = Worker.objects.alive().filter(role=Role.EVALUATIONS)
    slots = sum(it.slots for it in scorers if it.offer.meets(experiment.problem.scoring_needs)) or 1
    return float(1.5 * slowest * (1 + waiting / slots))
