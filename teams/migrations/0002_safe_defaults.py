import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("teams", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="account",
            name="link_digest",
            field=models.CharField(
                blank=True,
                default="",
                help_text="The hash of their latest sign-in link.",
                max_length=64,
            ),
        ),
        migrations.AddField(
            model_name="account",
            name="link_expires_at",
            field=models.DateTimeField(help_text="Null once the link is used.", null=True),
        ),
        migrations.AddField(
            model_name="agent",
            name="workspace_bytes",
            field=models.BigIntegerField(help_text="There, when last measured.", null=True),
        ),
        migrations.AddField(
            model_name="agent",
            name="workspace_freed",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="A person freed it, and it has had none since.",
            ),
        ),
        migrations.AddField(
            model_name="apitoken",
            name="expires_at",
            field=models.DateTimeField(
                help_text="Null if it lasts until it is revoked.", null=True
            ),
        ),
        migrations.AddField(
            model_name="evaluation",
            name="withheld",
            field=models.TextField(blank=True, help_text="Output that may quote hidden data."),
        ),
        migrations.AddField(
            model_name="snapshot",
            name="left_out",
            field=models.TextField(blank=True, db_default="", help_text="In words, for the agent."),
        ),
        migrations.AlterField(
            model_name="snapshot",
            name="whole",
            field=models.BooleanField(help_text="If not, it is laid over the starter."),
        ),
        migrations.CreateModel(
            name="Cargo",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("loading", "Loading"),
                            ("loaded", "Loaded"),
                            ("failed", "Failed"),
                        ],
                        default="loading",
                        max_length=16,
                    ),
                ),
                (
                    "size",
                    models.BigIntegerField(default=0, help_text="Of its parts together, in bytes."),
                ),
                (
                    "left_out",
                    models.TextField(
                        blank=True, help_text="What was over the disk limit, in words."
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, to="teams.agent"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CargoPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("data", models.BinaryField()),
                (
                    "cargo",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parts",
                        to="teams.cargo",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("cargo", "number"), name="cargo_part_number")
                ],
            },
        ),
    ]
