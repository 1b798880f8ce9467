"""These reads find runs among all that are stored."""

from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Count, Max, Q, QuerySet, Sum

from teams.models import Evaluation, Experiment
from teams.queries import run_search
from teams.queries.leaderboard import Entry, leaderboards
from verifiers.config import Direction

ARCHIVED = "archived"


def matching(words: str, status: str, slug: str, with_notes: Q) -> QuerySet[Experiment]:
    """Return the runs that fit. Notes are searched only in the runs that `with_notes` selects."""
    runs = Experiment.objects.select_related("problem", "owner").prefetch_related("arms__kinds")
    runs = runs.filter(run_search.condition(words, with_notes))
    if status == ARCHIVED:
        runs = runs.filter(archived=True)
    elif not words:
        runs = runs.filter(Q(archived=False) | _may_spend())
    if status not in ("", ARCHIVED):
        runs = runs.filter(status=status)
    if slug:
        runs = runs.filter(problem__slug=slug)
    return runs.defer("spec", "problem__statement")


def _may_spend() -> Q:
    """A ruling has an ended run's new best confirmed, for which its scorer may call a model."""
    scoring = Evaluation.objects.filter(progress__in=Evaluation.PENDING)
    return Q(status__in=Experiment.LIVE) | Q(pk__in=scoring.values("submission__team__experiment"))


@dataclass(frozen=True)
class Study:
    name: str
    statuses: list[tuple[str, int]]  # each with its number of runs
    cost: Decimal
    last: int  # the id of its newest run

    @property
    def runs(self) -> int:
        return sum(count for _, count in self.statuses)

    @property
    def ended(self) -> int:
        return sum(count for status, count in self.statuses if status not in Experiment.LIVE)


def study(name: str) -> Study | None:
    runs = Experiment.objects.filter(study=name).exclude(study="")
    statuses = list(runs.values_list("status").annotate(Count("pk")).order_by("status"))
    totals = runs.aggregate(cost=Sum("cost"), last=Max("pk"))
    return Study(name, statuses, **totals) if statuses else None


def best_of_problem(slug: str, goal: Direction, count: int) -> list[tuple[Experiment, Entry]]:
    """Return up to that many of the problem's best runs, each with its winner."""
    runs = Experiment.objects.filter(problem__slug=slug, problem__direction=goal)
    scored = runs.exclude(best_score=None).select_related("problem").order_by("pk")
    boards = leaderboards(list(scored.defer("spec", "problem__statement")))
    best = sorted(boards, key=lambda run: -boards[run].merit)[:count]
    return [(run, winner) for run in best if (winner := boards[run].winner)]
