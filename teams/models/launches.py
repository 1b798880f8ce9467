from collections.abc import Sequence

from django.conf import settings
from django.db import models
from django.db.models.functions import Now

from inputs.faults import Fault
from inputs.text import storable_text


def storable_faults(faults: Sequence[Fault]) -> list[list[str]]:
    """Write faults as the `found_faults` of a launch or a draft."""
    return [[storable_text(fault.field), storable_text(fault.message)] for fault in faults]


class LaunchState(models.TextChoices):
    PREPARING = "preparing"
    LAUNCHED = "launched"
    REFUSED = "refused"  # or called off, or interrupted; nothing was started


class Launch(models.Model):
    """A launch is prepared by a thread of the web server, which keeps its progress here."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    state = models.CharField(max_length=16, choices=LaunchState, default=LaunchState.PREPARING)
    study = models.CharField(max_length=200, blank=True)
    problems = models.PositiveIntegerField()
    done = models.PositiveIntegerField(default=0, help_text="Problems that are ready or refused.")
    current = models.TextField(blank=True, help_text="The problem that is being prepared.")
    found_faults = models.JSONField(default=list, help_text="Each is a field and a message.")
    warnings = models.JSONField(default=list)
    experiments = models.JSONField(default=list, help_text="Their ids.")
    shown = models.BooleanField(default=False, help_text="Its owner has seen how it ended.")
    created_at = models.DateTimeField(db_default=Now())
    seen_at = models.DateTimeField(db_default=Now(), help_text="Its thread's last sign of life.")

    @property
    def faults(self) -> list[Fault]:
        return [Fault(*each) for each in self.found_faults]
