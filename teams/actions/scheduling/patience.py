"""An arm's `patience` ends a team that has had no gain for so long on its own clock.

A gain is a search score that beats the team's best. A slow scorer ends no team: patience counts
from a gain's verdict, and runs out only once all that was handed in within it has been scored.
"""

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce, Greatest

from teams.actions import locks
from teams.actions.lifecycle import control
from teams.models import Agent, Submission, Team, TeamStatus, TeamStop
from teams.models.agents import LEAD
from teams.models.teams import clock, time_limit

USUAL_WAIT = 60.0  # seconds in the scorer's queue; a longer wait uses up no patience


def follow_verdict(submission: Submission, scoring_seconds: float, *, gained: bool) -> None:
    """Begin the team's patience anew after a gain, or give back a long wait for the verdict."""
    if submission.agent.team.arm.patience is None:
        return
    team = Team.objects.filter(pk=submission.team_id)
    now, since = team.select_for_update(no_key=True).values_list(clock(), "patience_from").get()
    waited = now - submission.at - scoring_seconds
    if gained:
        team.update(patience_from=now)
    elif waited > USUAL_WAIT:
        # Its teammates could work meanwhile, or else each gets its own part back.
        members = Agent.objects.filter(team=submission.team_id, stop_reason="").exclude(number=LEAD)
        team.update(patience_from=min(since + waited / max(members.count(), 1), now))


def enforce(experiment_id: int) -> None:
    """Decide the end of each of the run's teams whose patience has run out."""
    if not (found := list(_run_out(experiment_id).values_list("pk", flat=True))):
        return
    with transaction.atomic():
        locks.take_runs([experiment_id])
        # A hand-in holds its team's row, so the next statement sees any that was being made.
        list(Team.objects.filter(pk__in=found).select_for_update(no_key=True).values_list("pk"))
        still = _run_out(experiment_id).filter(pk__in=found).values_list("pk", flat=True)
        control.decide_teams_end(experiment_id, list(still), TeamStop.NO_GAIN)


def _run_out(experiment_id: int) -> QuerySet[Team]:
    # After a disqualification, the best may be a later hand-in that was no gain at its verdict.
    best_at = Submission.objects.filter(pk=OuterRef("best_submission")).values("at")
    since = Greatest("patience_from", Coalesce(Subquery(best_at), 0.0))
    awaited = Submission.objects.filter(team=OuterRef("pk"), verdict="", at__lte=OuterRef("until"))
    return (
        Team.objects.filter(
            Exists(Agent.objects.filter(team=OuterRef("pk"), stop_reason="")),
            experiment=experiment_id,
            experiment__stop_reason="",
            status=TeamStatus.RUNNING,
            stop_reason="",
            arm__patience__isnull=False,
        )
        .annotate(until=since + F("arm__patience"), now=clock())
        .filter(until__lte=F("now"), now__lt=time_limit())
        .filter(~Exists(awaited))
    )
