from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("teams", "0029_launch_drafts")]

    operations = [
        migrations.AddIndex(
            model_name="step",
            index=models.Index(
                fields=["agent", "at"],
                include=("input_tokens", "cached_tokens", "output_tokens", "cost", "created_at"),
                name="step_by_then",
            ),
        ),
    ]
