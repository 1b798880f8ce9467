from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("teams", "0030_step_by_then")]

    operations = [
        migrations.AddField(
            model_name="launchdraft",
            name="launching",
            field=models.BooleanField(default=False, help_text="Its launch is being checked."),
        ),
        migrations.CreateModel(
            name="WithdrawnStart",
            fields=[
                (
                    "number",
                    models.BigIntegerField(
                        help_text="The submission's id.", primary_key=True, serialize=False
                    ),
                ),
                (
                    "disqualified",
                    models.BooleanField(help_text="Otherwise a rescoring left it with no score."),
                ),
            ],
        ),
    ]
