"""An agent uses its own team's forum through these actions, which can name no other forum."""

import math
import uuid

from django.contrib.auth.models import User
from django.db import transaction

from forum import actions as forum
from forum import queries
from forum.models import PERSON, Post
from inputs.faults import InputError
from inputs.quantities import format_duration
from inputs.text import storable_text
from sandbox.files import Files
from teams.actions import blobs
from teams.actions.lifecycle.leases import Lease
from teams.actions.messages import events
from teams.models import Agent, Team
from teams.models.teams import clock


def member(agent: Agent) -> forum.Member:
    return forum.Member(agent.team.forum_id, agent.pk, agent.name)


@transaction.atomic
def post(
    lease: Lease, key: str, title: str, body: str, *, attach_best: bool, files: Files | None = None
) -> Post:
    """Make a post with the author's best score as its stamp, or raise ForumError.

    A repeat returns the first post, and stores no files.
    """
    lease.fence()
    if earlier := made_by(lease, key):
        return earlier
    may_attach = lease.agent.team.arm.sharing.attachments
    author = Agent.objects.get(pk=lease.agent.pk)
    stamp, attachment = author.best_score, author.best_submission_id
    if lease.agent.team.experiment.problem.at_deadline:
        latest = author.submissions.order_by("number").values_list("pk", flat=True).last()
        stamp, attachment = None, latest
    made = forum.post(
        member(lease.agent),
        title,
        body,
        key=key,
        at=_time_if_open(lease),
        stamp=stamp,
        attachment_id=attachment if attach_best and may_attach else None,
        files=_stored(files) if files and may_attach else None,
    )
    events.posted(lease.agent.team_id)
    return made


def made_by(lease: Lease, key: str) -> Post | None:
    """Return the post that the call with this key has made already, if there is one."""
    return Post.objects.filter(forum_id=lease.agent.team.forum_id, key=key).first()


@transaction.atomic
def read(lease: Lease, key: str, number: int) -> Post:
    """Give the post and record that the agent read it, or raise ForumError."""
    lease.fence()
    delay = lease.agent.team.arm.sharing.post_delay or 0
    return forum.read(member(lease.agent), number, key=key, at=_time_if_open(lease), delay=delay)


@transaction.atomic
def post_as_person(team: Team, person: User, title: str, body: str) -> Post:
    """Make a post that is marked as a person's, or raise InputError."""
    if not team.arm.has_forum or team.status not in Team.LIVE:
        raise InputError(f"{team.name} has no forum that anyone will read.")
    author = forum.Member(team.forum_id, PERSON, f"{person.username[:50]} (a person)")
    at = Team.objects.values_list(clock(), flat=True).get(pk=team.pk)
    events.changed(events.group("experiment", team.experiment_id))
    events.posted(team.pk)
    try:
        return forum.post(
            author, storable_text(title), storable_text(body), key=uuid.uuid4().hex, at=at
        )
    except forum.ForumError as error:
        raise InputError(str(error)) from None


def listing(lease: Lease, before: int | None, query: str) -> queries.Listing:
    """List the titles, or raise ForumError. Paging back shows every title, read or not."""
    arm = lease.agent.team.arm
    return queries.listing(
        member(lease.agent),
        until=_visible_until(lease),
        newest=arm.sharing.titles_shown(arm.team_size) if before is None else None,
        before=before,
        query=query,
    )


def unread_count(lease: Lease) -> int:
    """Count the unread posts that the agent could read now. A closed forum has none."""
    try:
        return queries.unread_count(member(lease.agent), until=_visible_until(lease))
    except forum.ForumError:
        return 0


def _stored(files: Files) -> forum.StoredFiles:
    sizes = {path: len(file.content) for path, file in files.items()}
    return forum.StoredFiles(blobs.store_files(files), sizes)


def _visible_until(lease: Lease) -> float:
    """Return the time of the latest teammate's post that may be seen, or raise ForumError."""
    now, delay = _time_if_open(lease), lease.agent.team.arm.sharing.post_delay
    return now - delay if delay else math.inf


def _time_if_open(lease: Lease) -> float:
    now = lease.clock()
    if (wait := (lease.agent.team.arm.sharing.forum_opens_after or 0) - now) > 0:
        raise forum.ForumError(f"The forum opens in {format_duration(math.ceil(wait))}.")
    return now
