from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("teams", "0007_lifecycle")]

    operations = [
        migrations.AddField(
            model_name="arm",
            name="cpus",
            field=models.PositiveIntegerField(help_text="Null for the problem's.", null=True),
        ),
        migrations.AddField(
            model_name="arm",
            name="memory",
            field=models.PositiveBigIntegerField(
                help_text="Bytes. Null for the problem's.", null=True
            ),
        ),
        migrations.AddField(
            model_name="worker",
            name="cpus",
            field=models.PositiveIntegerField(help_text="How many a command can have.", null=True),
        ),
        migrations.AddField(
            model_name="worker",
            name="memory",
            field=models.PositiveBigIntegerField(help_text="Its machine's, in bytes.", null=True),
        ),
    ]
