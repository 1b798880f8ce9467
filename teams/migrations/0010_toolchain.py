from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("teams", "0009_patience")]

    operations = [
        migrations.AddField(
            model_name="experiment",
            name="toolchain",
            field=models.JSONField(
                help_text="The Packages of its agents' toolchain. Null until one has had it.",
                null=True,
            ),
        ),
    ]
