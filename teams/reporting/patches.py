"""This module gives a submission as a patch for `git apply`, with the posts that led to it."""

from django.db.models import QuerySet

from forum.models import Post
from teams.models import Submission
from teams.queries import privacy
from teams.queries.leaderboard import leaderboard
from teams.queries.moments import Moment
from teams.queries.problems import unpacked
from teams.reporting import diffusion
from verifiers.config import PATCH_FILE
from verifiers.packages import PINS_FILE

LATEST_READS = 10


def is_patch(submission: Submission) -> bool:
    return unpacked(submission.team.experiment.problem).config.starter is not None


def posts_behind(submission: Submission, moment: Moment | None = None) -> QuerySet[Post]:
    """Return the posts that its author last read, and for a team's best those of its lineage."""
    team = submission.team
    reads = team.forum.reads.filter(reader_id=submission.agent_id, at__lte=submission.at)
    numbers = set(reads.order_by("-number").values_list("post__number", flat=True)[:LATEST_READS])
    if team.best_submission_id == submission.pk and numbers:
        lineage = diffusion.of_team(team, diffusion.DEFAULT_WINDOW, moment).lineage
        numbers |= {contribution.post for contribution in lineage if contribution.post}
    return team.forum.posts.filter(number__in=numbers).order_by("number")


def patch(submission: Submission) -> bytes:
    """Return the patch, under notes that git skips.

    Each line of the notes is marked, so that none can pass for a diff.
    """
    team, files = submission.team, submission.blob.files()
    entry = leaderboard(team.experiment).entry_of(submission)
    confirmed = entry.confirmed if entry else None
    notes = [
        f"Submission {submission.pk} of experiment {team.experiment_id}, by {team.name}.",
        f"Against commit {unpacked(team.experiment.problem).sources.commit}.",
        f"Score {submission.score}" + ("." if confirmed is None else f", confirmed {confirmed}."),
        privacy.feedback(submission, privacy.Clearance.PUBLIC),
    ]
    if PINS_FILE in files:
        notes.append(
            f"It needs these packages:\n{files[PINS_FILE].content.decode(errors='replace')}"
        )
    for post in posts_behind(submission):
        notes.append(f"\nPost {post.number}, by {post.author_name}: {post.title}\n{post.body}")
    lines = ("".join(filter(str.isprintable, line)) for line in "\n".join(notes).splitlines())
    return "".join(f"# {line}\n" for line in lines).encode() + b"\n" + files[PATCH_FILE].content
