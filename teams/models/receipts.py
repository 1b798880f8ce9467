from django.db import models
from django.db.models.functions import Now

from teams.models.launches import Launch


class Receipt(models.Model):
    """This records a request that may be carried out only once, and what came of it.

    The outcome may show a new token. So it is encrypted with the request's key, of which only a
    hash is kept, and a copy of the database reveals nothing.
    """

    digest = models.CharField(max_length=64, primary_key=True)
    fingerprint = models.CharField(max_length=64, blank=True, help_text="A hash of its content.")
    holder = models.UUIDField(null=True, help_text="Names the request that carries it out.")
    launch = models.ForeignKey(Launch, models.CASCADE, null=True, related_name="+")
    sealed_outcome = models.TextField(blank=True, help_text="Empty while it is carried out.")
    created_at = models.DateTimeField(db_default=Now(), db_index=True)
    seen_at = models.DateTimeField(db_default=Now(), help_text="Its holder's last sign of life.")
