from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("teams", "0013_sources")]

    operations = [
        migrations.AddField(
            model_name="step",
            name="fault",
            field=models.CharField(
                db_default="",
                default="",
                help_text="The error, if it stands in for a reply.",
                max_length=32,
            ),
        ),
        migrations.AddIndex(
            model_name="step",
            index=models.Index(
                condition=models.Q(("fault", ""), _negated=True),
                fields=["agent"],
                name="step_fault",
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
                    ("policy", "Safety policy"),
                    ("error", "Error"),
                ],
                max_length=16,
            ),
        ),
    ]
