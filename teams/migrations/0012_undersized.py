from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("teams", "0011_bill")]

    operations = [
        migrations.AlterField(
            model_name="logentry",
            name="kind",
            field=models.CharField(
                choices=[
                    ("paused", "Paused"),
                    ("resumed", "Resumed"),
                    ("extended", "Extended"),
                    ("ruled", "Ruled"),
                    ("rescored", "Rescored"),
                    ("rebuilt", "Rebuilt"),
                    ("undersized", "Undersized"),
                    ("finished", "Finished"),
                    ("stopped", "Stopped"),
                    ("failed", "Failed"),
                ],
                max_length=16,
            ),
        ),
    ]
