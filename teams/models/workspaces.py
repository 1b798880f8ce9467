"""Postgres holds these copies of workspaces, so that an agent can go on on another machine."""

from django.db import models

from teams.models.agents import Agent


class Snapshot(models.Model):
    """A snapshot holds a workspace's source and small files, for when its machine is lost.

    `data` is a tar archive of how the workspace differs from the starter, or else packed files.
    """

    agent = models.OneToOneField(Agent, models.CASCADE, primary_key=True)
    step_number = models.PositiveIntegerField()
    whole = models.BooleanField(help_text="If not, it is laid over the starter.")
    data = models.BinaryField()
    left_out = models.TextField(blank=True, db_default="", help_text="In words, for the agent.")


class CargoState(models.TextChoices):
    LOADING = "loading"
    LOADED = "loaded"
    FAILED = "failed"


class Cargo(models.Model):
    """A cargo is a whole workspace on its way to another machine. It is deleted on arrival."""

    agent = models.OneToOneField(Agent, models.CASCADE)
    state = models.CharField(max_length=16, choices=CargoState, default=CargoState.LOADING)
    size = models.BigIntegerField(default=0, help_text="Of its parts together, in bytes.")
    left_out = models.TextField(blank=True, help_text="What was over the disk limit, in words.")
    created_at = models.DateTimeField(auto_now_add=True)


class CargoPart(models.Model):
    """A part holds one piece of a cargo's tar archive."""

    cargo = models.ForeignKey(Cargo, models.CASCADE, related_name="parts")
    number = models.PositiveIntegerField()
    data = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cargo", "number"], name="cargo_part_number")
        ]
