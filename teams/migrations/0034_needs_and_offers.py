from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("teams", "0033_promised_money"),
    ]

    operations = [
        migrations.AlterField(
            model_name="experiment",
            name="pause_reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("person", "Paused by a person"),
                    ("model", "Paused until the model answers again"),
                    ("data", "Paused until its data is restored and it is resumed"),
                    ("disk", "Paused until there is room on the disk"),
                ],
                max_length=16,
            ),
        ),
        migrations.RemoveField(
            model_name="check",
            name="resources",
        ),
        migrations.AddField(
            model_name="check",
            name="needs",
            field=models.JSONField(default=dict, help_text="The Needs that its worker must meet."),
        ),
        migrations.AddField(
            model_name="problemversion",
            name="needs",
            field=models.JSONField(
                db_default={},
                default=dict,
                help_text="The other Needs of its `scoring` and its `agents`.",
            ),
        ),
        migrations.AddField(
            model_name="worker",
            name="data",
            field=models.JSONField(
                db_default={},
                default=dict,
                help_text="Whether it has each path that it has looked for.",
            ),
        ),
        migrations.AddField(
            model_name="worker",
            name="docker",
            field=models.BooleanField(
                db_default=False, default=False, help_text="It can run images."
            ),
        ),
        migrations.AddField(
            model_name="worker",
            name="fault",
            field=models.TextField(
                blank=True, db_default="", help_text="Why it can start no sandbox."
            ),
        ),
        migrations.AddField(
            model_name="worker",
            name="sandbox",
            field=models.CharField(blank=True, db_default="", max_length=16),
        ),
    ]
