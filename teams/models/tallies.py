from decimal import Decimal

from django.db import models


class DeletedTally(models.Model):
    """This is what deleted runs had added to one of the metrics' counters, which must not fall."""

    counter = models.CharField(max_length=32)
    label = models.CharField(max_length=32, blank=True)
    amount = models.DecimalField(max_digits=32, decimal_places=12, default=Decimal(0))

    class Meta:
        constraints = [models.UniqueConstraint(fields=["counter", "label"], name="tally_series")]
