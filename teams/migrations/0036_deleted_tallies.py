from decimal import Decimal

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("teams", "0035_search_index")]

    operations = [
        migrations.CreateModel(
            name="DeletedTally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("counter", models.CharField(max_length=32)),
                ("label", models.CharField(blank=True, max_length=32)),
                (
                    "amount",
                    models.DecimalField(decimal_places=12, default=Decimal(0), max_digits=32),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("counter", "label"), name="tally_series")
                ]
            },
        ),
    ]
