from django.db import models

from teams.models.experiments import Experiment


class LogKind(models.TextChoices):
    PAUSED = "paused"
    RESUMED = "resumed"
    EXTENDED = "extended"
    RULED = "ruled"
    RESCORED = "rescored"
    REBUILT = "rebuilt"
    UNDERSIZED = "undersized"
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"


class LogEntry(models.Model):
    """An entry records a change to an experiment, and the state of the webhook call about it."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="log")
    kind = models.CharField(max_length=16, choices=LogKind)
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    deliver_at = models.DateTimeField(null=True, db_index=True, help_text="Null if none is due.")
    attempts = models.PositiveIntegerField(default=0)
    delivery_error = models.TextField(blank=True, help_text="Of the last attempt, if it failed.")

    class Meta:
        ordering = ["pk"]
