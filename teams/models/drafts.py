from django.conf import settings
from django.db import models
from django.db.models.functions import Now

from inputs.faults import Fault
from teams.models.launches import Launch


class DraftState(models.TextChoices):
    OPEN = "open"
    CONTINUED = "continued"  # by a page that restored it, and has a draft of its own
    LAUNCHED = "launched"  # or is being prepared


class LaunchDraft(models.Model):
    """This is what one page of the launch form holds. No other page writes to it."""

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    key = models.CharField(max_length=32)
    family = models.CharField(max_length=32, help_text="The key of the first that it continues.")
    version = models.BigIntegerField(help_text="It grows with each change on its page.")
    state = models.CharField(max_length=16, choices=DraftState, default=DraftState.OPEN)
    query = models.TextField(blank=True, help_text="Of the address that filled the form in.")
    values = models.JSONField(help_text="What was typed, by field.")
    checked = models.BooleanField(default=False, help_text="Its page shows its faults.")
    found_faults = models.JSONField(default=list, help_text="Those that only a launch can find.")
    launching = models.BooleanField(default=False, help_text="Its launch is being checked.")
    launch = models.ForeignKey(Launch, models.SET_NULL, null=True, related_name="drafts")
    run = models.BigIntegerField(null=True, help_text="The id of the experiment that it became.")
    saved_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = (models.UniqueConstraint(fields=("owner", "key"), name="one_draft_a_page"),)

    @property
    def faults(self) -> list[Fault]:
        return [Fault(*each) for each in self.found_faults]
