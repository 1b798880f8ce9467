from django.db import models

from teams.models.blobs import Blob
from verifiers.config import Direction, Scoring


class ProblemVersion(models.Model):
    """A version holds a problem's folder exactly as it was at a launch."""

    slug = models.CharField(max_length=255)
    blob = models.ForeignKey(Blob, models.PROTECT, related_name="+")
    title = models.TextField()
    direction = models.CharField(max_length=16)
    floor = models.FloatField()
    statement = models.TextField()
    scoring = models.CharField(max_length=16, default=Scoring.LIVE.value)
    deterministic = models.BooleanField(default=False)
    confirmations = models.PositiveIntegerField(default=0, help_text="Of each team's best.")
    resources = models.JSONField(default=list, help_text="What an evaluation holds alone.")
    agent_resources = models.JSONField(default=list, help_text="What a command may hold.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slug", "blob"], name="problem_version")]

    @property
    def goal(self) -> Direction:
        return Direction(self.direction)

    @property
    def at_deadline(self) -> bool:
        return self.scoring == Scoring.DEADLINE
