"""These actions keep the best submission of each agent, team and run. The earlier wins a tie."""

from collections.abc import Collection

from django.db.models import OuterRef, Subquery

from teams.actions.lifecycle import control
from teams.actions.messages import events
from teams.models import Agent, Experiment, Submission, Team
from teams.models.columns import Ranked
from verifiers.config import Direction


def offer(submission: Submission) -> bool:
    """Make the submission the best wherever it is, and tell whether it is a gain for its team.

    That may reach the target, and end the run.
    """
    score, experiment = submission.score, submission.agent.team.experiment
    if score is None:
        return False
    goal, gained = experiment.problem.goal, False
    holders = (
        (Agent, submission.agent_id),
        (Team, submission.team_id),
        (Experiment, experiment.pk),
    )
    for table, pk in holders:
        row = table.objects.filter(pk=pk)
        holder = row.select_for_update(no_key=True).get()
        if not _beats(submission, score, holder, goal):
            return gained
        gained |= table is Team and score != holder.best_score
        row.update(best_score=score, best_submission=submission)
    events.experiment_changed(experiment.pk)
    control.follow_target(experiment.pk)
    return gained


def _beats(submission: Submission, score: float, holder: Ranked, goal: Direction) -> bool:
    if score == holder.best_score and holder.best_submission_id:
        return submission.pk < holder.best_submission_id
    return goal.better(score, holder.best_score)


def rank_anew(experiment: Experiment, team_ids: Collection[int]) -> None:
    """Find the bests again after scores in these teams changed. Call this in a transaction."""
    order = "-score" if experiment.problem.goal is Direction.MAXIMIZE else "score"
    valid = Submission.objects.filter(score__isnull=False).order_by(order, "pk")
    for rows, path in (
        (Agent.objects.filter(team__in=team_ids), "agent"),
        (Team.objects.filter(pk__in=team_ids), "team"),
        (Experiment.objects.filter(pk=experiment.pk), "team__experiment"),
    ):
        # Locked by a statement of its own, so that the next sees every verdict that came meanwhile.
        list(rows.select_for_update(no_key=True).order_by("pk").values_list("pk"))
        best = valid.filter(**{path: OuterRef("pk")})[:1]
        rows.update(
            best_score=Subquery(best.values("score")), best_submission=Subquery(best.values("pk"))
        )
    control.follow_target(experiment.pk)
    events.changed(*(events.group("team", pk) for pk in team_ids))
    events.experiment_changed(experiment.pk)
