from decimal import Decimal

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("teams", "0010_toolchain"),
    ]

    operations = [
        migrations.AddField(
            model_name="account",
            name="spent_on_checks",
            field=models.DecimalField(decimal_places=12, default=Decimal("0"), max_digits=24),
        ),
        migrations.AddField(
            model_name="arm",
            name="prices",
            field=models.JSONField(
                help_text="The model's Tariff as it was at the launch.", null=True
            ),
        ),
        migrations.AddField(
            model_name="call",
            name="cache_write_1h_tokens",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="call",
            name="cache_write_tokens",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="call",
            name="cached_tokens",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="call",
            name="input_tokens",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="call",
            name="output_tokens",
            field=models.BigIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="step",
            name="cache_write_1h_tokens",
            field=models.BigIntegerField(db_default=0, default=0),
        ),
        migrations.AlterField(
            model_name="call",
            name="state",
            field=models.CharField(
                choices=[
                    ("waiting", "Waiting for money or for room at the model"),
                    ("open", "In flight"),
                    ("refused", "Failed, and was not billed"),
                    ("lost", "Got no usable reply, and may have been billed"),
                    ("charged", "Failed, and was charged the usage that it reported"),
                ],
                db_index=True,
                max_length=16,
            ),
        ),
    ]
