import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("teams", "0028_receipts"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.RemoveField(
            model_name="launch",
            name="form",
        ),
        migrations.CreateModel(
            name="LaunchDraft",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=32)),
                (
                    "family",
                    models.CharField(
                        help_text="The key of the first that it continues.", max_length=32
                    ),
                ),
                (
                    "version",
                    models.BigIntegerField(help_text="It grows with each change on its page."),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("continued", "Continued"),
                            ("launched", "Launched"),
                        ],
                        default="open",
                        max_length=16,
                    ),
                ),
                (
                    "query",
                    models.TextField(
                        blank=True, help_text="Of the address that filled the form in."
                    ),
                ),
                ("values", models.JSONField(help_text="What was typed, by field.")),
                (
                    "checked",
                    models.BooleanField(default=False, help_text="Its page shows its faults."),
                ),
                (
                    "found_faults",
                    models.JSONField(default=list, help_text="Those that only a launch can find."),
                ),
                (
                    "run",
                    models.BigIntegerField(
                        help_text="The id of the experiment that it became.", null=True
                    ),
                ),
                (
                    "saved_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "launch",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="drafts",
                        to="teams.launch",
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("owner", "key"), name="one_draft_a_page")
                ],
            },
        ),
    ]
