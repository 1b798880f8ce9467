import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("teams", "0012_undersized"),
    ]

    operations = [
        migrations.CreateModel(
            name="Sources",
            fields=[
                (
                    "submission",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="teams.submission",
                    ),
                ),
                (
                    "listing",
                    models.JSONField(
                        help_text="By path: its text's digest, and if it is executable."
                    ),
                ),
                (
                    "left_out",
                    models.TextField(blank=True, help_text="What was over the limits, in words."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SourceText",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("data", models.BinaryField()),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="teams.agent",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("agent", "digest"), name="source_text_digest")
                ],
            },
        ),
    ]
