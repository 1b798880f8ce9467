import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("teams", "0026_schedules"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Look",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("seen_at", models.DateTimeField()),
                (
                    "unread_since",
                    models.DateTimeField(help_text="Where their digest begins.", null=True),
                ),
                (
                    "back_at",
                    models.DateTimeField(
                        help_text="When they came back to that digest.", null=True
                    ),
                ),
                (
                    "experiment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="looks",
                        to="teams.experiment",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("user", "experiment"), name="look_of_person"),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("unread_since", None), ("back_at", None)),
                            models.Q(
                                models.Q(("unread_since", None), _negated=True),
                                models.Q(("back_at", None), _negated=True),
                            ),
                            _connector="OR",
                        ),
                        name="digest_has_a_return",
                    ),
                ],
            },
        ),
    ]
