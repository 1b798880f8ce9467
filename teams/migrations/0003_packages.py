from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("teams", "0002_safe_defaults"),
    ]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="packages",
            field=models.JSONField(
                help_text="The Packages that its sandboxes have. Null if none were recorded.",
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="experiment",
            name="launched_packages",
            field=models.JSONField(help_text="`packages`, until a rescoring.", null=True),
        ),
        migrations.AlterField(
            model_name="logentry",
            name="turn",
            field=models.CharField(
                choices=[
                    ("paused", "Paused"),
                    ("resumed", "Resumed"),
                    ("extended", "Extended"),
                    ("ruled", "Ruled"),
                    ("rescored", "Rescored"),
                    ("rebuilt", "Rebuilt"),
                    ("finished", "Finished"),
                    ("stopped", "Stopped"),
                    ("failed", "Failed"),
                ],
                max_length=16,
            ),
        ),
    ]
