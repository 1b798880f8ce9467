"""A submission's bases are the solutions that its agent had, and so may have built it on.

Nothing records which files an agent began from. The likeliest are the best that it had, unless
others that it had are much nearer to what it handed in.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from sandbox.files import Files
from teams.models import Blob, Evaluation, Submission
from teams.queries import starters
from teams.queries.standings import best_first
from teams.web import diffs
from verifiers.config import Direction
from verifiers.verdict import Phase

LATEST_READS = 5
MUCH_NEARER = 0.5  # as a share of the new lines that the best base lacks


@dataclass(frozen=True, eq=False)
class Base:
    key: str  # names it in an address: a submission's id, "start" or "starter"
    name: str
    source: Submission | Files

    @property
    def submission(self) -> Submission | None:
        return self.source if isinstance(self.source, Submission) else None

    def files(self) -> Files:
        return self.source.blob.files() if isinstance(self.source, Submission) else self.source


def stored(submission: Submission, name: str = "") -> Base:
    return Base(str(submission.pk), name, submission)


def of(new: Submission) -> tuple[list[Base], str]:
    """Return the submission's bases, and why the first is taken for the one it was built on."""
    starts, own, read = _starts(new), _own(new), _read(new)
    had = [*own, *read, starts[0]]
    by_submission = {each.submission: each for each in had if each.submission}
    if best := _best(by_submission, new):
        base, why = by_submission[best], "it was the best that the agent had"
    elif own:
        base, why = own[0], "it was the agent's latest, and none had a score"
    else:
        base, why = starts[0], "the agent began with it"
    files = new.blob.files()
    apart = {each.key: diffs.distance(each.files(), files) for each in had}
    nearest = min(had, key=lambda each: apart[each.key])
    if apart[base.key] and apart[nearest.key] <= MUCH_NEARER * apart[base.key]:
        base, why = nearest, "of all that the agent had, its files are by far the nearest"
    # What an agent begins with is often handed in again, and is better named by where it came from.
    first = starts[0] if base.files() == starts[0].files() else base
    return [first, *(each for each in (*own, *read, *starts) if each not in (first, base))], why


def _starts(new: Submission) -> list[Base]:
    """Return what the team's workspaces began with, and then the starter if that is not it."""
    team, run = new.team, new.team.experiment
    starter = Base("starter", "The problem's starter", starters.starter_files(run))
    if team.origin:
        return [stored(team.origin, f"The best of {team.origin.team.name}, at the fork"), starter]
    if run.start_id:
        files = Blob.objects.get(pk=run.start_id).files()
        return [Base("start", "The earlier best that the run began from", files), starter]
    return [starter]


def _own(new: Submission) -> list[Base]:
    earlier = _as_known(new).filter(agent=new.agent_id, number__lt=new.number)
    goal = new.team.experiment.problem.goal
    best = _best(earlier.order_by(best_first(goal, "known"), "pk")[:1], new)
    last = earlier.order_by("number").last()
    bases = [stored(best, f"{new.agent.name}'s own best until then")] if best else []
    if last and last != best:
        bases.append(stored(last, f"{new.agent.name}'s attempt before it"))
    return bases


def _read(new: Submission) -> list[Base]:
    """Return the teammates' solutions that the agent had read last, the best, and any it copied."""
    # A team's clock can stand still.
    before = Q(at__lt=new.at) | Q(at=new.at, created_at__lte=new.created_at)
    reads = new.team.forum.reads.filter(before, reader_id=new.agent_id).order_by("-number")
    attached = reads.exclude(post__attachment_id=None).exclude(post__author_id=new.agent_id)
    posts = dict(attached.values_list("post__attachment_id", "post__number"))
    found = _as_known(new).filter(pk__lt=new.pk).in_bulk(posts)
    latest = [found[pk] for pk in posts if pk in found]
    best = [top] if (top := _best(latest, new)) else []
    copied = [each for each in latest if each.blob_id == new.blob_id][:1]
    return [
        stored(each, f"{each.agent.name}'s solution in post #{posts[each.pk]}")
        for each in dict.fromkeys([*best, *copied, *latest[:LATEST_READS]])
    ]


def _as_known(new: Submission) -> QuerySet[Submission]:
    """Give submissions a `known` score: the one before any ruling, from the scorer of that time."""
    first_round = new.evaluations.order_by("pk").values_list("round", flat=True).first() or 0
    scorings = Evaluation.objects.filter(
        submission=OuterRef("pk"), phase=Phase.SEARCH, round=first_round
    )
    then = Subquery(scorings.order_by("-pk").values("score")[:1])
    rows = Submission.objects.select_related("agent").defer("feedback", "metrics", "note")
    return rows.annotate(known=Coalesce(then, "score"))


def _best(submissions: Iterable[Submission], new: Submission) -> Submission | None:
    """Return the first with the best known score, or None if none had a score."""
    known = {each: vars(each).get("known", each.score) for each in submissions}
    pick = min if new.team.experiment.problem.goal is Direction.MINIMIZE else max
    scores = {each: float(score) for each, score in known.items() if score is not None}
    return pick(scores, key=scores.__getitem__, default=None)
