"""This module finds the source files that show how a submission was made."""

from collections.abc import Iterator

from teams.models import Experiment, Sources, Submission
from teams.models.submissions import START_KEY
from teams.queries.leaderboard import leaderboard
from teams.queries.moments import Moment
from teams.reporting import diffusion


def origin(submission: Submission) -> Submission:
    """Return the team's first hand-in of the same files, as whoever came later only had a copy.

    The files that a fork began with are its parent's work.
    """
    if (inherited := submission.team.origin) and inherited.blob_id == submission.blob_id:
        return origin(inherited)
    same = Submission.objects.filter(team=submission.team_id, blob=submission.blob_id)
    return same.select_related("agent").earliest("number")


def behind(submission: Submission) -> Sources | None:
    """Return the sources of the submission's origin, or None if that had none."""
    first = origin(submission)
    if found := Sources.objects.filter(submission=first).first():
        found.submission = first
    return found


def why_none(submission: Submission) -> str:
    """Say why `behind` finds no sources for the submission."""
    first, run = origin(submission), submission.team.experiment
    if run.start_id == first.blob_id:
        earlier = f"submission {run.spec['start_from']}"
        return f"It is the solution that the run began from, so look for those of {earlier}."
    if {"step_number": first.step_number, "call_index": first.call_index} == START_KEY:
        return "It is the starter."
    return (
        f"None were stored when {first.agent.name} handed it in. The commands that made it are in "
        f"that agent's steps, up to step {first.step_number}."
    )


def built_on(submission: Submission, moment: Moment | None = None) -> list[Sources]:
    """For a team's best, return the sources of the teammates' work in its lineage, oldest first."""
    team = submission.team
    if team.best_submission_id != submission.pk or not team.arm.has_forum:
        return []
    lineage = diffusion.of_team(team, diffusion.DEFAULT_WINDOW, moment).lineage
    earlier = Sources.objects.filter(submission__in=[part.submission for part in lineage])
    others = earlier.exclude(submission__agent=origin(submission).agent_id)
    others = others.exclude(submission__blob=submission.blob_id)
    return list(others.select_related("submission__agent").order_by("submission"))


def of_winners(experiment: Experiment) -> Iterator[tuple[int, Sources]]:
    """Yield the sources of each team's best, and those that the run's best built on, by its id."""
    board = leaderboard(experiment)
    any_stored = Sources.objects.filter(submission__team__experiment=experiment)
    bests = Submission.objects.filter(
        pk__in=[entry.submission_id for entry in board.entries],
        team__in=any_stored.values("submission__team"),
    )
    for best in bests.order_by("pk"):
        if found := behind(best):
            yield best.pk, found
        if board.winner and board.winner.submission_id == best.pk:
            yield from ((each.pk, each) for each in built_on(best))
