"""These functions decide whether and why a run or a team ends. A heartbeat tells its agents."""

from collections.abc import Collection, Iterable

from django.db import transaction

from inputs.faults import InputError
from teams.actions import locks
from teams.actions.lifecycle.moves import ExperimentMove, TeamMove
from teams.actions.messages import events
from teams.actions.scheduling import dispatch
from teams.models import Experiment, ExperimentStop, Status, Team, TeamStop


@transaction.atomic
def decide_end(experiment_id: int, reason: ExperimentStop, detail: str = "") -> None:
    """Give the experiment its reason to end. The first reason stands."""
    row = Experiment.objects.filter(pk=experiment_id)
    if ExperimentMove.DECIDE_END.apply(row, stop_reason=reason, detail=detail):
        dispatch.wake()
        events.experiment_changed(experiment_id)


def decide_teams_end(experiment_id: int, team_ids: Collection[int], reason: TeamStop) -> None:
    """End these teams of the run for good, while the rest go on. The caller holds the run's lock.

    The first reason stands. What the teams handed in is still scored, confirmed and counted.
    """
    undecided = Team.objects.filter(pk__in=team_ids, status__in=Team.LIVE, stop_reason="")
    if undecided.update(stop_reason=reason):
        dispatch.wake()
        events.changed(*(events.group("team", pk) for pk in team_ids))
        events.experiment_changed(experiment_id)


def retire(experiment_id: int, team_ids: Collection[int]) -> None:
    """End these teams for their schedule. The caller holds the run's lock.

    One that a limit has ended meanwhile is retired too, so that no extension brings it back.
    """
    decide_teams_end(experiment_id, team_ids, TeamStop.RETIRED)
    Team.objects.filter(pk__in=team_ids).update(stop_reason=TeamStop.RETIRED, waiting_since=None)


@transaction.atomic
def call_off(team: Team) -> None:
    """End a team one of whose members has failed, if it has yet to start. It then counts as lost.

    It would otherwise start without that member, and its result would pass for the whole team's.
    """
    locks.take_runs([team.experiment_id])
    unstarted = Team.objects.filter(pk=team.pk, started_at=None).values_list("pk", flat=True)
    decide_teams_end(team.experiment_id, list(unstarted), TeamStop.ERROR)


@transaction.atomic
def stop(experiment: Experiment) -> None:
    """End the run at a person's wish. This changes nothing if the run has ended.

    What was handed in is still scored, but the run does not wait for a worker that is not there.
    """
    live = Experiment.objects.filter(pk=experiment.pk, status__in=Experiment.LIVE)
    if live.update(stop_requested=True):
        decide_end(experiment.pk, ExperimentStop.STOPPED)


def stop_all(experiments: Iterable[Experiment]) -> None:
    """Stop the runs. Those that wait go first, or they would start in the others' slots."""
    for experiment in sorted(experiments, key=lambda run: (run.status != Status.QUEUED, -run.pk)):
        stop(experiment)


def follow_target(experiment_id: int) -> None:
    """End the run if its best score reaches its target, and withdraw a target that is now missed.

    The caller has just changed the best score, and so holds the experiment's row.
    """
    row = Experiment.objects.filter(pk=experiment_id)
    run = row.select_related("problem").get()
    if run.target_score is None:
        return
    best, goal = run.best_score, run.problem.goal
    reached = best is not None and goal.reached(best, run.target_score)
    if run.stop_reason in Experiment.AT_TARGET:
        standing = ExperimentStop.TARGET_SCORE if reached else ExperimentStop.TARGET_WITHDRAWN
        row.update(stop_reason=standing)
    elif reached:
        decide_end(experiment_id, ExperimentStop.TARGET_SCORE)


def reopen_for_scoring(experiment_id: int, team_ids: Collection[int]) -> None:
    """Let an ended run, and these teams of it, run until their submissions are scored again."""
    TeamMove.RESCORE.apply(Team.objects.filter(pk__in=team_ids))
    row = Experiment.objects.filter(pk=experiment_id)
    ExperimentMove.REOPEN.apply(row)
    # If it failed, the scorer may have been the cause. Winding up decides that anew.
    row.filter(stop_reason=ExperimentStop.ERROR).update(stop_reason=ExperimentStop.COMPLETED)


def as_it_is(experiment_id: int, *, locked: bool = False) -> Experiment:
    """Read the experiment afresh for a person's action. It raises InputError if it is gone."""
    rows = Experiment.objects.filter(pk=experiment_id)
    if found := (rows.select_for_update(no_key=True) if locked else rows).first():
        return found
    raise InputError(f"Experiment {experiment_id} has been deleted.")
