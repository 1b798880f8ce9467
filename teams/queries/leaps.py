"""These reads find the leaps of stored runs, from the scores that count now."""

from collections import defaultdict
from collections.abc import Collection
from typing import cast

from django.core.cache import cache
from django.db.models import Case, F, Max, Q, RowRange, Sum, Value, When, Window

from teams.analysis import leaps
from teams.analysis.leaps import Leap, Scored
from teams.models import Experiment, Submission
from teams.queries import replay
from teams.queries.moments import Moment
from verifiers.config import Direction

LARGE_RUN = 5_000  # submissions
LARGE_RUN_SECONDS = 30


def of_run(experiment: Experiment, moment: Moment | None = None) -> list[Leap]:
    """Return the run's leaps. As open pages refresh often, a large live run's come from a cache.

    A new best or a ruling empties that.
    """
    if moment:
        return of_runs([experiment], moment)[experiment.pk]
    handed_in = experiment.teams.aggregate(all=Sum("submission_count", default=0))["all"]
    if not experiment.live or handed_in <= LARGE_RUN:
        return of_runs([experiment])[experiment.pk]
    state = experiment.created_at.timestamp(), experiment.best_submission_id
    key = ".".join(map(str, ("leaps", experiment.pk, *state, experiment.rulings.count())))
    found = cache.get_or_set(key, lambda: of_runs([experiment]), LARGE_RUN_SECONDS)
    return cast(dict[int, list[Leap]], found)[experiment.pk]


def of_runs(
    experiments: Collection[Experiment], moment: Moment | None = None
) -> dict[int, list[Leap]]:
    """Return each run's leaps by its id, in one query if their problems are loaded."""
    lower = [run.pk for run in experiments if run.problem.goal is Direction.MINIMIZE]
    sign = Case(When(team__experiment__in=lower, then=Value(-1.0)), default=Value(1.0))
    before = Window(Max("height"), "agent_id", order_by="pk", frame=RowRange(None, -1))
    # Only the hand-ins that beat their agent's best matter, and they are few.
    gains = (
        replay.scored(Submission.objects.filter(team__experiment__in=experiments), moment)
        .annotate(height=sign * F("score"), before=before)
        .filter(Q(before=None) | Q(height__gt=F("before")))
        .order_by("pk")
    )
    scored = defaultdict(list)
    families: dict[int, int] = {}
    columns = ("team__experiment", "team__parent", "pk", "team", "agent", "blob", "score")
    for run, parent, pk, team, agent, digest, score in gains.values_list(*columns):
        family = families.setdefault(team, families.get(parent, team))
        scored[run].append(Scored(pk, team, agent, digest, score, family if parent else None))
    return {
        run.pk: leaps.find(scored[run.pk], run.problem.goal, run.problem.floor)
        for run in experiments
    }
