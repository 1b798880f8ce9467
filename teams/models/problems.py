from django.db import models

from teams.models.blobs import Blob
from teams.spec.needs import Needs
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
    needs = models.JSONField(
        default=dict, db_default={}, help_text="The other Needs of its `scoring` and its `agents`."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slug", "blob"], name="problem_version")]

    @property
    def goal(self) -> Direction:
        return Direction(self.direction)

    @property
    def scoring_needs(self) -> Needs:
        return Needs.from_json(self.needs.get("scoring", {}) | {"resources": self.resources})

    @property
    def agent_needs(self) -> Needs:
        return Needs.from_json(self.needs.get("agents", {}) | {"resources": self.agent_resources})

    @property
    def at_deadline(self) -> bool:
        return self.scoring == Scoring.DEADLINE
