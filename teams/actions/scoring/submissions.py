"""An agent hands in its files through these actions."""

from django.db import transaction
from django.db.models import Count, F, Max

from inputs.quantities import format_duration
from sandbox.files import Files
from teams.actions import blobs
from teams.actions.lifecycle.leases import Lease
from teams.actions.scoring import evaluating
from teams.models import Activity, Agent, Submission, Team
from teams.models.submissions import START, START_KEY, UNSCORED


class TooLate(Exception):
    """The team's time had run out before the hand-in."""


class TooOften(Exception):
    """The experiment limits hand-ins. The message is written for the agent."""


@transaction.atomic
def hand_in(lease: Lease, step_number: int, call_index: int, files: Files, note: str) -> Submission:
    """Store the files and queue their evaluation. A repeat returns the first submission."""
    lease.fence(activity=Activity.SCORING)
    key = {"agent": lease.agent, "step_number": step_number, "call_index": call_index}
    if earlier := Submission.objects.filter(**key).first():
        return earlier
    submission = _numbered(lease, step_number, call_index, files, note)
    if submission.at > submission.team.time_limit:
        raise TooLate
    _check_allowance(lease.agent, submission.at)
    submission.save()
    if submission.verdict != UNSCORED:
        evaluating.queue_search([submission])
    return submission


@transaction.atomic
def hand_in_start(lease: Lease, files: Files) -> Submission:
    """Hand in the solution that the agent starts from. A repeat returns the first submission."""
    lease.fence()
    if earlier := lease.agent.submissions.filter(START).first():
        return earlier
    note = "The solution that the agent started from."
    submission = _numbered(lease, START_KEY["step_number"], START_KEY["call_index"], files, note)
    submission.at = min(submission.at, submission.team.time_limit)
    submission.save()
    if submission.verdict != UNSCORED:
        evaluating.queue_search([submission])
    return submission


@transaction.atomic
def leave_files(lease: Lease, files: Files, note: str) -> Submission:
    """Store what an agent's workspace holds as it stops work. The last of these is scored."""
    lease.fence()
    steps = Agent.objects.get(pk=lease.agent.pk).step_count
    submission = _numbered(lease, steps, None, files, note)
    submission.at = min(submission.at, submission.team.time_limit)
    submission.save()
    return submission


def _numbered(lease: Lease, step: int, call: int | None, files: Files, note: str) -> Submission:
    agent, digest = lease.agent, blobs.store_files(files)
    teams = Team.objects.filter(pk=agent.team_id)
    teams.update(submission_count=F("submission_count") + 1)
    team = teams.select_related("arm").get()  # its limit may have been extended
    return Submission(
        team=team,
        agent=agent,
        number=team.submission_count,
        step_number=step,
        call_index=call,
        blob_id=digest,
        note=note,
        at=lease.clock(),
        verdict=UNSCORED if agent.team.experiment.problem.at_deadline else "",
    )


def _check_allowance(agent: Agent, at: float) -> None:
    most, rest = agent.team.experiment.max_submissions, agent.team.experiment.submission_interval
    if not most and not rest:
        return
    so_far = (
        agent.submissions.exclude(START)
        .exclude(call_index=None)
        .aggregate(count=Count("pk"), last=Max("at"))
    )
    if most and so_far["count"] >= most:
        raise TooOften(f"Not handed in: you have used all {most} of your submissions.")
    if rest and so_far["count"] and (wait := so_far["last"] + rest - at) > 0:
        raise TooOften(
            f"Not handed in: you may submit once every {format_duration(rest)}. "
            f"Try again in {format_duration(int(wait) + 1)}."
        )
