from django.db import models
from django.db.models.functions import Now


class Receipt(models.Model):
    """This records a request that may be carried out only once, and what came of it.

    The outcome may show a new token. So it is encrypted with the request's key, of which only a
    hash is kept, and a copy of the database reveals nothing.
    """

    digest = models.CharField(max_length=64, primary_key=True)
    sealed_outcome = models.TextField(blank=True, help_text="Empty while it is carried out.")
    created_at = models.DateTimeField(db_default=Now(), db_index=True)
