from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("teams", "0008_cpus_and_memory"),
    ]

    operations = [
        migrations.AddField(
            model_name="arm",
            name="patience",
            field=models.FloatField(help_text="Seconds with no gain that end a team.", null=True),
        ),
        migrations.AddField(
            model_name="team",
            name="patience_from",
            field=models.FloatField(
                db_default=0,
                default=0,
                help_text="The time on its clock from which patience counts.",
            ),
        ),
        migrations.AddField(
            model_name="team",
            name="stop_reason",
            field=models.CharField(
                choices=[("no_gain", "No gain")], db_default="", default="", max_length=16
            ),
        ),
        migrations.AlterField(
            model_name="agent",
            name="stop_reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("no_gain", "No gain"),
                    ("time_limit", "Time limit"),
                    ("max_steps", "Step limit"),
                    ("target_score", "Target score"),
                    ("max_cost", "Spending cap"),
                    ("stopped", "Stopped"),
                    ("stuck", "Stuck"),
                    ("error", "Error"),
                ],
                max_length=16,
            ),
        ),
        migrations.AddConstraint(
            model_name="team",
            constraint=models.CheckConstraint(
                condition=models.Q(("stop_reason__in", ["", "no_gain"])), name="team_stop_reason"
            ),
        ),
    ]
