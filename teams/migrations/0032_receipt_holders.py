import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("teams", "0031_launching_and_withdrawn_starts"),
    ]

    operations = [
        migrations.AddField(
            model_name="receipt",
            name="fingerprint",
            field=models.CharField(blank=True, help_text="A hash of its content.", max_length=64),
        ),
        migrations.AddField(
            model_name="receipt",
            name="holder",
            field=models.UUIDField(help_text="Names the request that carries it out.", null=True),
        ),
        migrations.AddField(
            model_name="receipt",
            name="launch",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="teams.launch",
            ),
        ),
        migrations.AddField(
            model_name="receipt",
            name="seen_at",
            field=models.DateTimeField(
                db_default=django.db.models.functions.datetime.Now(),
                help_text="Its holder's last sign of life.",
            ),
        ),
    ]
