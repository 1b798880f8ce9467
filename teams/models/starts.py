from django.db import models


class WithdrawnStart(models.Model):
    """A run started from this submission, which no longer counted when its own run was deleted."""

    number = models.BigIntegerField(primary_key=True, help_text="The submission's id.")
    disqualified = models.BooleanField(help_text="Otherwise a rescoring left it with no score.")
