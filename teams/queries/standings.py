"""These reads rank a run's teams by search score, and add up what they have done and spent."""

from decimal import Decimal
from typing import Any

from django.db.models import Count, F, Max, OrderBy, OuterRef, Q, QuerySet, Subquery, Sum, Window
from django.db.models.functions import Least, Rank

from teams.models import Agent, AgentStatus, Experiment, Team
from teams.models.teams import clock
from verifiers.config import Direction


def best_first(goal: Direction, column: str = "best_score") -> OrderBy:
    return OrderBy(F(column), descending=goal is Direction.MAXIMIZE, nulls_last=True)


def teams(experiment: Experiment) -> QuerySet[Team]:
    """Return the teams, best first. Each has its `rank`, `cost` and `steps`."""
    order = best_first(experiment.problem.goal)
    members = Agent.objects.filter(team=OuterRef("pk")).order_by().values("team")
    return (
        experiment.teams.select_related("arm", "forum", "best_submission")
        .defer("best_submission__feedback", "best_submission__metrics")
        .annotate(
            rank=Window(Rank(), order_by=order),
            cost=Subquery(members.annotate(total=Sum("cost")).values("total")),
            steps=Subquery(members.annotate(total=Sum("step_count")).values("total")),
        )
        .order_by(order, "best_submission_id", "pk")
    )


def costs_by_kind(agents: QuerySet[Agent]) -> dict[int, Decimal]:
    """Add up what the agents have cost, by the id of their kind."""
    return dict(agents.order_by().values_list("kind").annotate(Sum("cost")))


def agent_totals(experiment: Experiment) -> dict[str, Any]:
    return Agent.objects.filter(team__experiment=experiment).aggregate(
        count=Count("pk"),
        running=Count("pk", filter=Q(status=AgentStatus.RUNNING)),
        steps=Sum("step_count"),
        tokens=Sum("input_tokens") + Sum("output_tokens"),
    )


def team_totals(experiment: Experiment) -> dict[str, Any]:
    return experiment.teams.aggregate(
        posts=Sum("forum__post_count"),
        submissions=Sum("submission_count"),
        clock=Max(Least(F("seconds_before") + clock(), "arm__time_limit")),
    )
