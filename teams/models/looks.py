from django.conf import settings
from django.db import models

from teams.models.columns import exactly_when
from teams.models.experiments import Experiment


class Look(models.Model):
    """This says when a person last looked at a run, and whether a digest awaits them."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="looks")
    seen_at = models.DateTimeField()
    unread_since = models.DateTimeField(null=True, help_text="Where their digest begins.")
    back_at = models.DateTimeField(null=True, help_text="When they came back to that digest.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "experiment"], name="look_of_person"),
            exactly_when(
                "digest_has_a_return", models.Q(unread_since=None), models.Q(back_at=None)
            ),
        ]
