"""These reads tell which submissions a ruling covers, in the same few queries for any run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from django.db.models import Case, FloatField, Max, OuterRef, Q, QuerySet, Subquery, When

from forum.models import PERSON, Post, Read
from teams.analysis.descendants import Act, HandIn, Heard, Link, Route, Sent, Trick, reach
from teams.models import Assignment, Decision, Ruling, Submission, Team
from teams.queries.starters import starter_of

# Only text passes in an orchestrated team, and a model acts on text in its next step. So within a
# step, what was heard comes first. What is sent comes last, as it was written with the solution.
HEARS, HANDS_IN, SENDS = range(3)

Placed = tuple[tuple[int, int] | datetime, Act]


@dataclass
class Cover:
    submissions: dict[int, Link] = field(default_factory=dict)  # by id
    posts: dict[int, list[int]] = field(default_factory=dict)  # that may tell of it, by team


def cover(ruling: Ruling, team_id: int | None = None) -> Cover:
    """Return what a disqualification covers in its run, or in one team and its ancestors.

    The ruling need not be saved.
    """
    twins = Submission.objects.filter(team__experiment=ruling.experiment_id, blob=ruling.blob_id)
    if ruling.submission_id is None:
        ids = (twins.filter(team=team_id) if team_id else twins).values_list("pk", flat=True)
        return Cover({pk: Link(Route.SAME_FILES, pk) for pk in ids})
    forks = Team.objects.filter(experiment=ruling.experiment_id, origin__isnull=False)
    if team_id:
        family = _with_ancestors(team_id, dict(forks.values_list("pk", "parent")))
        twins, forks = twins.filter(team__in=family), forks.filter(pk__in=family)
    # Only a fork passes anything between teams. Otherwise a trick is in those that handed it in.
    teams = list(Team.objects.filter(pk__in=twins.values("team")).select_related("arm"))
    found = Cover()
    if not teams:
        return found
    run = ruling.experiment
    # An earlier run's solution may well hold a trick, and every agent then began with it.
    starter = "" if run.start_id == ruling.blob_id else starter_of(run)
    starts = dict(forks.values_list("pk", "origin__blob"))
    for team, acts in _acts(teams).items():
        unasked = (
            starts[team.pk] if starts.get(team.pk, ruling.blob_id) != ruling.blob_id else starter
        )
        delay = (team.arm.sharing.post_delay or 0) if ruling.titles else None
        trick = Trick(ruling.submission_id, ruling.blob_id, unasked, ruling.spared, delay)
        reached = reach(acts, trick)
        found.submissions |= reached.submissions
        found.posts[team.pk] = sorted(n for route, n in reached.messages if route is Route.POST)
    if starts:
        _follow_forks(ruling, forks, found.submissions)
    return found


def _with_ancestors(team_id: int, parents: Mapping[int, int]) -> list[int]:
    family = [team_id]
    while family[-1] in parents:
        family.append(parents[family[-1]])
    return family


def _follow_forks(ruling: Ruling, forks: QuerySet[Team], covered: dict[int, Link]) -> None:
    """Add the work of each fork that began with covered files, or with a note on such work.

    The note leaves out what is disqualified, so it tells nothing to a fork made after the ruling.
    """
    made_it = Decision.objects.filter(
        arm=OuterRef("arm"),
        repeat=OuterRef("repeat"),
        position__lte=Case(
            When(Q(arm__max_steps=None), OuterRef("seconds_before")),
            default=OuterRef("steps_before"),
            output_field=FloatField(),
        ),
    )
    dated = forks.annotate(at=Subquery(made_it.order_by("-mark").values("created_at")[:1]))
    rows = list(dated.order_by("pk").values_list("pk", "parent", "origin", "origin__blob", "at"))
    handed = Submission.objects.filter(team__in={pk for row in rows for pk in row[:2]})
    by_team = defaultdict(list)
    for team, pk, digest, at in handed.order_by("pk").values_list(
        "team", "pk", "blob", "created_at"
    ):
        by_team[team].append((pk, digest, at))
    for fork, parent, origin, start, forked_at in rows:
        known = [pk for pk, _, at in by_team[parent] if pk in covered and at <= forked_at]
        if origin in covered:
            link, clean = Link(Route.FORK, origin), None
        elif known and not (ruling.created_at and ruling.created_at < forked_at):
            link, clean = Link(Route.FORK, known[0]), start
        else:
            continue
        for pk, digest, _ in by_team[fork]:
            if digest != clean and pk not in ruling.spared:
                covered.setdefault(pk, link)


def covering(rulings: Iterable[Ruling]) -> dict[int, Ruling]:
    """Map each submission that these disqualifications cover to the latest that does."""
    return {pk: ruling for ruling in rulings for pk in cover(ruling).submissions}


def against(submission: Submission, rulings: Iterable[Ruling]) -> list[Ruling]:
    """Return those of the disqualifications that cover the submission."""
    return [
        ruling
        for ruling in rulings
        if (
            submission.pk in _in_team(ruling, submission.team_id)
            if ruling.submission_id
            else ruling.blob_id == submission.blob_id
        )
    ]


def _in_team(ruling: Ruling, team_id: int) -> frozenset[int]:
    """Return the ids that a saved ruling covers in a team. A rescoring asks at every verdict.

    What follows a hand-in does not change whether it descends, so a trace holds until the next one.
    """
    last = Submission.objects.filter(team=team_id).aggregate(last=Max("number"))["last"]
    return _traced(ruling, team_id, (ruling.created_at, last))


@lru_cache(maxsize=256)
def _traced(ruling: Ruling, team_id: int, _version: object) -> frozenset[int]:
    return frozenset(cover(ruling, team_id).submissions)


def _acts(teams: Collection[Team]) -> dict[Team, list[Act]]:
    """Return each team's acts, with each agent's in the order that it did them.

    On a forum, that is the order in which its worker stored them. A team's clock can stand still,
    and the calls of a program's steps may run in any order.
    """
    by_id, by_forum = {team.pk: team for team in teams}, {team.forum_id: team for team in teams}
    placed: dict[Team, list[Placed]] = {team: [] for team in teams}
    # Hand-ins are read first, so that while a team runs, all that led to them is found too.
    handed = Submission.objects.filter(team__in=teams).order_by("pk")
    columns = ("team", "step_number", "created_at", "agent", "at", "pk", "blob")
    for pk, step, when, *hand_in in handed.values_list(*columns):
        place = (step, HANDS_IN) if by_id[pk].arm.orchestrated else when
        placed[by_id[pk]].append((place, HandIn._make(hand_in)))
    reads = Read.objects.filter(forum__in=by_forum)
    for forum, when, agent, at, number in reads.values_list(
        "forum", "created_at", "reader_id", "at", "post__number"
    ):
        placed[by_forum[forum]].append((when, Heard(agent, at, Link(Route.POST, number))))
    posts = Post.objects.filter(forum__in=by_forum).exclude(author_id=PERSON)
    for forum, when, agent, at, number in posts.values_list(
        "forum", "created_at", "author_id", "at", "number"
    ):
        placed[by_forum[forum]].append((when, Sent(agent, at, Link(Route.POST, number))))
    led = Assignment.objects.filter(team__in=teams).defer("task", "report")
    for pk, each in _assigned(led):
        placed[by_id[pk]].append(each)
    return {
        team: [act for _, act in sorted(acts, key=lambda each: each[0])]
        for team, acts in placed.items()
    }


def _assigned(assignments: Iterable[Assignment]) -> Iterator[tuple[int, Placed]]:
    """Yield the acts of leads and members, each with its team's id."""
    # A member gets its next task in answer to its report, and none while it owes a report.
    free_after: dict[int, int | None] = defaultdict(int)
    for each in assignments:
        task, report = Link(Route.ASSIGNMENT, each.number), Link(Route.REPORT, each.number)
        team, member = each.team_id, each.agent_id
        lead, step = _call(each.key)
        yield team, ((step, SENDS), Sent(lead, each.at, task))
        if (free := free_after[member]) is not None:
            yield team, ((free + 1, HEARS), Heard(member, each.at, task))
        free_after[member] = None
        if each.reported_at is not None:
            free_after[member] = step = _call(each.report_key)[1]
            yield team, ((step, SENDS), Sent(member, each.reported_at, report))
            if each.collect_key:
                step = _call(each.collect_key)[1]
                yield team, ((step + 1, HEARS), Heard(lead, each.reported_at, report))


def _call(key: str) -> tuple[int, int]:
    """Return the agent and the step that a tool call's key names."""
    agent, step, _ = key.split(".")
    return int(agent), int(step)
