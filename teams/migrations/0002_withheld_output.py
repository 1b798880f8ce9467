from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("teams", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="evaluation",
            name="withheld",
            field=models.TextField(blank=True, help_text="Output that may quote hidden data."),
        ),
    ]
