"""A best is new if its verdict is, whenever it was handed in. These are search scores."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import (
    DateTimeField,
    Exists,
    ExpressionWrapper,
    F,
    Max,
    Min,
    OuterRef,
    Q,
    QuerySet,
    RowRange,
    Window,
)
from django.db.models.functions import Coalesce

from teams.models import Evaluation, Experiment, Submission
from teams.models.submissions import START
from teams.queries.standings import best_first
from verifiers.config import Direction
from verifiers.verdict import Phase, Verdict


@dataclass(frozen=True)
class NewBest:
    submission: Submission
    record: bool  # it was the best of the whole run, and not only of its team


@dataclass(frozen=True)
class Bests:
    before: float | None  # the run's best at the start of the span, or the score it started from
    records: int
    teams: int  # how many have a new best of their own
    shown: list[NewBest]  # the latest records, and then the leading teams' own bests


def new_bests(run: Experiment, since: datetime, most: int) -> Bests:
    """A disqualified submission has no score, so it is neither a best nor what one had to beat."""
    goal = run.problem.goal
    best = Max if goal is Direction.MAXIMIZE else Min
    valid = Submission.objects.filter(team__experiment=run, score__isnull=False).order_by()
    known = dict(scored_by(valid, since).values_list("team").annotate(best("score")))
    starts = list(valid.filter(START).values_list("team", "team__parent").annotate(best("score")))
    # A fork starts from its parent's best, which may itself be news.
    given = [score for _, parent, score in starts if parent is None]
    before = max([*known.values(), *given], key=lambda score: goal.sign * score, default=None)
    for team, _, score in starts:
        if goal.better(score, known.get(team)):
            known[team] = score

    records = _records(valid.exclude(START), goal, before)
    scored = run.teams.exclude(best_submission=None).order_by(best_first(goal), "best_submission")
    gains = [
        submission
        for team, submission, score in scored.values_list("pk", "best_submission", "best_score")
        if score is not None and goal.better(score, known.get(team))
    ]
    chosen = list(dict.fromkeys(records[:most] + gains))[:most]
    rows = valid.select_related("agent", "team__arm").defer("feedback", "metrics").in_bulk(chosen)
    shown = [NewBest(rows[pk], pk in records) for pk in chosen if pk in rows]
    return Bests(before, len(records), len(gains), shown)


def scored_by(submissions: QuerySet[Submission], time: datetime) -> QuerySet[Submission]:
    """Keep the submissions that had been found valid by that time."""
    took = F("seconds") * timedelta(seconds=1)
    ended = ExpressionWrapper(Coalesce("started_at", "created_at") + took, DateTimeField())
    verdicts = Evaluation.objects.alias(ended=ended).filter(
        submission=OuterRef("pk"), phase=Phase.SEARCH, verdict=Verdict.VALID, ended__lte=time
    )
    return submissions.filter(Exists(verdicts), created_at__lte=time)


def _records(valid: QuerySet[Submission], goal: Direction, before: float | None) -> list[int]:
    """Return the ids of those that beat `before` and all earlier hand-ins, the newest first."""
    best, beats = (Max, "score__gt") if goal is Direction.MAXIMIZE else (Min, "score__lt")
    better = valid if before is None else valid.filter(**{beats: before})
    so_far = Window(best("score"), order_by="pk", frame=RowRange(None, -1))
    records = better.annotate(so_far=so_far).filter(Q(so_far=None) | Q(**{beats: F("so_far")}))
    return list(records.order_by("-pk").values_list("pk", flat=True))
