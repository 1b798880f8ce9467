from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("teams", "0005_checks")]

    operations = [
        migrations.AddField(
            model_name="step",
            name="held_back",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="The agent left before its next call began.",
            ),
        ),
    ]
