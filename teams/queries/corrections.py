"""Posts, reports and steps keep the scores that agents saw. These reads tell which no longer count.

A ruling or a new scorer changes the submission that had the score, and nothing that quoted it.
"""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple, TypeVar

from django.db.models import Exists, OuterRef, Q
from pydantic import BaseModel

from forum.models import Post
from teams.models import Agent, Assignment, Evaluation, Ruling, Step, Submission, Team
from teams.models.submissions import DISQUALIFIED
from verifiers.verdict import Phase

Message = TypeVar("Message", Post, Assignment)


class Correction(BaseModel, frozen=True):
    """This is what has become of the submission whose score was quoted."""

    submission: int
    verdict: str | None  # None while it is being scored again
    score: float | None

    @property
    def disqualified(self) -> bool:
        return self.verdict == DISQUALIFIED


class Stamp(NamedTuple):
    agent: int
    score: float
    at: float
    attachment: int | None


class Holder(NamedTuple):
    """A holder is a submission that once had a stamp's score, as it is now."""

    pk: int
    at: float
    verdict: str
    score: float | None


def marked(messages: Iterable[Message]) -> list[Message]:
    """Give each post or assignment a `correction`, which is None if its stamp still counts."""
    stamps = [(message, _stamp(message)) for message in messages]
    holders = _holders([stamp for _, stamp in stamps if stamp])
    for message, stamp in stamps:
        found = holders.get((stamp.agent, stamp.score)) if stamp else None
        vars(message)["correction"] = _of_stamp(stamp, found) if stamp and found else None
    return [message for message, _ in stamps]


def of_marked(message: Post | Assignment) -> Correction | None:
    return vars(message).get("correction")


def in_forum(team: Team, numbers: Collection[int]) -> dict[int, Correction]:
    """Map the numbers of those of the team's posts whose stamps no longer count."""
    if not revision(team):
        return {}
    posts = marked(Post.objects.filter(forum=team.forum_id, number__in=numbers).defer("body"))
    return {post.number: found for post in posts if (found := of_marked(post))}


def in_steps(steps: Iterable[Step]) -> dict[int, Correction]:
    """Map the ids of the steps' hand-ins that no longer have the score that the agent was told."""
    results = (result.data for step in steps for result in step.tool_results)
    scored = (data for data in results if "submission" in data and data.get("score") is not None)
    told = {data["submission"]: data["score"] for data in scored}
    rows = Submission.objects.filter(pk__in=list(told)).values_list(*Holder._fields)
    return {
        now.pk: _correction(now) for now in map(Holder._make, rows) if now.score != told[now.pk]
    }


def revision(team: Team) -> int:
    """Return a number that changes when the team's corrections do. It is 0 if none can exist."""
    run = team.experiment
    awaited = team.submissions.filter(verdict="").count() if run.rescorings else 0
    state = run.rulings.count(), run.rescorings, awaited
    return zlib.crc32(repr(state).encode()) if any(state) else 0


def _stamp(message: Post | Assignment) -> Stamp | None:
    if message.stamp is None:
        return None
    if isinstance(message, Post):
        return Stamp(message.author_id, message.stamp, message.at, message.attachment_id)
    return Stamp(message.agent_id, message.stamp, message.reported_at or 0, None)


def _holders(stamps: Collection[Stamp]) -> dict[tuple[int, float], list[Holder]]:
    """Map an agent and a score to its submissions that had it, in runs with any correction."""
    ruled = Exists(Ruling.objects.filter(experiment=OuterRef("team__experiment")))
    authors = Agent.objects.filter(pk__in={stamp.agent for stamp in stamps})
    corrected = authors.filter(ruled | Q(team__experiment__rescorings__gt=0))
    rows = Evaluation.objects.filter(
        submission__agent__in=list(corrected.values_list("pk", flat=True)),
        score__in={stamp.score for stamp in stamps},
        phase=Phase.SEARCH,
    )
    holders = defaultdict(list)
    now = (f"submission__{name}" for name in Holder._fields)
    for agent, score, *holder in rows.values_list("submission__agent", "score", *now):
        holders[agent, score].append(Holder._make(holder))
    return holders


def _of_stamp(stamp: Stamp, holders: Iterable[Holder]) -> Correction | None:
    """The stamp is its attachment's, or else that of a hand-in by then which best bears it out."""
    holder = min(
        holders,
        key=lambda one: (
            one.pk != stamp.attachment,
            one.at > stamp.at,
            one.score != stamp.score,
            one.pk,
        ),
    )
    return None if holder.score == stamp.score else _correction(holder)


def _correction(now: Holder) -> Correction:
    return Correction(submission=now.pk, verdict=now.verdict or None, score=now.score)
