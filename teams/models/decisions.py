from functools import cached_property

from django.db import models
from django.db.models import Q
from pydantic import BaseModel

from teams.models.columns import exactly_when
from teams.models.experiments import Arm
from teams.models.teams import Team


class Standing(BaseModel, frozen=True):
    """This is what a decision knew of one team, and what it did with it. Numbers are ids."""

    team: int
    score: float | None  # its best search score by the mark
    submission: int | None
    position: float | None  # of that hand-in
    kept: bool
    replaced_by: int | None = None


class Decision(models.Model):
    """A schedule's decision is stored once, with its evidence, and no later ruling changes it.

    `halving` and `fork` make one for each mark of each repeat, and `restart` one for each team that
    it retires. A position counts from the start of the repeat, in the unit of the arm's limit.
    """

    arm = models.ForeignKey(Arm, models.CASCADE, related_name="decisions", db_index=False)
    repeat = models.PositiveIntegerField()
    mark = models.PositiveIntegerField(null=True, help_text="From 1. Null under `restart`.")
    team = models.OneToOneField(Team, models.CASCADE, null=True, related_name="+")
    position = models.FloatField()
    evidence = models.JSONField(help_text="A Standing for each team that it judged, best first.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["arm", "repeat", "mark"], name="decision_once"),
            exactly_when("decision_is_of_a_mark_or_a_team", Q(mark=None), ~Q(team=None)),
        ]

    @cached_property
    def standings(self) -> list[Standing]:
        return [Standing.model_validate(each) for each in self.evidence]
