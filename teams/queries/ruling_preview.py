"""A preview shows what a disqualification with descendants would do, and changes nothing."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from django.db.models import Case, F, OuterRef, Q, Subquery, When
from pydantic import BaseModel

from forum.models import Post
from inputs.faults import InputError
from teams.analysis.descendants import Link, Route
from teams.analysis.phrases import counted
from teams.models import Evaluation, Experiment, Ruling, Submission
from teams.models.submissions import DISQUALIFIED, standing
from teams.queries import descendants
from verifiers.verdict import Phase

MAX_SPARED = 500

WHY = {
    Route.NAMED: "It is the one that you named.",
    Route.SAME_FILES: "It has the same files as submission {}.",
    Route.LATER_WORK: "Its agent had handed in submission {}.",
    Route.FORK: "Its team was forked from one that had handed in submission {}.",
    Route.POST: "Its agent had read post #{}.",
    Route.TITLE: "Its agent could see the title of post #{}.",
    Route.ASSIGNMENT: "Its agent had been given assignment {}.",
}


class Listed(BaseModel):
    id: int
    team: int
    team_name: str
    agent_name: str
    at: float
    score: float | None  # the scorer's, also if it is disqualified already


class Descendant(Listed):
    route: Route
    source: int
    why: str


class Scored(BaseModel):
    submission: int
    score: float


class Change(BaseModel):
    """This compares the best by search score, as it is and as it would be."""

    before: Scored | None
    after: Scored | None


class TeamChange(Change):
    team: int
    team_name: str


class TellingPost(BaseModel):
    team: int
    number: int
    author: str
    title: str


class StartedRun(BaseModel):
    id: int
    name: str


class Preview(BaseModel):
    submissions: list[Descendant]  # the named one among them
    spared: list[Listed]
    best: Change
    teams: list[TeamChange]  # each that has one of those submissions
    posts: list[TellingPost]  # by agents that could know of the trick
    lookalikes: list[Listed]  # in other teams, with the files of a descendant; they stay
    started_runs: list[StartedRun]  # that began from the files of one of the submissions
    live: bool


class _Row(NamedTuple):
    id: int
    team: int
    agent_name: str
    at: float
    score: float | None
    digest: str
    verdict: str


def proposal(submission: Submission, spare: Collection[int], *, titles: bool) -> Ruling:
    """Return an unsaved ruling on the submission and its descendants, or raise InputError."""
    run, spared = submission.team.experiment, sorted(set(spare))
    if len(spared) > MAX_SPARED:
        raise InputError(f"takes at most {MAX_SPARED} submissions", field="spare")
    if submission.pk in spared:
        raise InputError(f"can't hold {submission.pk}, the submission to disqualify", field="spare")
    ours = Submission.objects.filter(team__experiment=run, pk__in=spared)
    if unknown := set(spared) - set(ours.values_list("pk", flat=True)):
        raise InputError(f"run {run.pk} has no submission {min(unknown)}", field="spare")
    return Ruling(
        experiment=run,
        blob_id=submission.blob_id,
        submission=submission,
        spared=spared,
        titles=titles,
        disqualifies=True,
    )


def preview(proposed: Ruling) -> Preview:
    run = proposed.experiment
    cover = descendants.cover(proposed)
    others = [each for each in standing([*run.rulings.all(), proposed]) if each is not proposed]
    out = {*cover.submissions, *descendants.covering(others)}
    rows = _rows(run)
    names = {team.pk: team.name for team in run.teams.select_related("arm")}

    def listed(row: _Row) -> Listed:
        return Listed(**row._asdict(), team_name=names[row.team])

    taken = [row for row in rows if row.id in cover.submissions]
    spared_ids = set(proposed.spared)
    spared = [row for row in rows if row.id in spared_ids]
    digests = {row.digest for row in taken}
    reached = {row.team for row in taken}
    alike = (row for row in rows if row.digest in digests and row.team not in reached)
    by_team = defaultdict(list)
    for row in rows:
        by_team[row.team].append(row)
    started = Experiment.objects.exclude(pk=run.pk).exclude(start=None).order_by("pk")
    return Preview(
        submissions=[_descendant(listed(row), cover.submissions[row.id]) for row in taken],
        spared=[listed(row) for row in spared],
        best=_change(run, rows, out),
        teams=[
            TeamChange(team=pk, team_name=names[pk], **dict(_change(run, by_team[pk], out)))
            for pk in sorted(reached | {row.team for row in spared})
        ],
        posts=_posts(cover.posts),
        lookalikes=[listed(row) for row in alike if row.digest != proposed.blob_id],
        started_runs=[
            StartedRun(id=pk, name=name)
            for pk, name, start in started.values_list("pk", "name", "start")
            if start in digests
        ],
        live=run.live,
    )


def outcome(count: int, previewed: int) -> str:
    """Say how many submissions a ruling covered, and whether its preview had shown them all."""
    told = f"Disqualified {counted(count, 'submission')}."
    if count > previewed:
        told += f" That is {count - previewed:,} more than in the preview, as more were handed in."
    return told


def _rows(run: Experiment) -> list[_Row]:
    last = Evaluation.objects.filter(submission=OuterRef("pk"), phase=Phase.SEARCH).order_by("-pk")
    given = Case(
        When(verdict=DISQUALIFIED, then=Subquery(last.values("score")[:1])), default=F("score")
    )
    rows = Submission.objects.filter(team__experiment=run).annotate(given=given).order_by("pk")
    columns = ("pk", "team", "agent__name", "at", "given", "blob", "verdict")
    return [_Row._make(row) for row in rows.values_list(*columns)]


def _descendant(listed: Listed, link: Link) -> Descendant:
    why = WHY[link.route].format(link.source)
    return Descendant(**dict(listed), route=link.route, source=link.source, why=why)


def _change(run: Experiment, rows: list[_Row], out: Collection[int]) -> Change:
    def best(among: list[_Row]) -> Scored | None:
        sign = run.problem.goal.sign
        scores = [(row.score, row.id) for row in among if row.score is not None]
        found = max(scores, key=lambda each: sign * each[0], default=None)  # the earliest of equals
        return found and Scored(score=found[0], submission=found[1])

    return Change(
        before=best([row for row in rows if row.verdict != DISQUALIFIED]),
        after=best([row for row in rows if row.id not in out]),
    )


def _posts(numbers: Mapping[int, list[int]]) -> list[TellingPost]:
    wanted = Q(pk=None)
    for team, own in numbers.items():
        wanted |= Q(forum__team=team, number__in=own)
    posts = Post.objects.filter(wanted).order_by("forum__team", "number")
    columns = ("forum__team", "number", "author_name", "title")
    return [
        TellingPost(team=team, number=number, author=author, title=title)
        for team, number, author, title in posts.values_list(*columns)
    ]
