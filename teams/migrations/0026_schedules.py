import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("forum", "0002_post_files"),
        ("teams", "0025_descendants"),
    ]

    operations = [
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("repeat", models.PositiveIntegerField()),
                (
                    "mark",
                    models.PositiveIntegerField(
                        help_text="From 1. Null under `restart`.", null=True
                    ),
                ),
                ("position", models.FloatField()),
                (
                    "evidence",
                    models.JSONField(
                        help_text="A Standing for each team that it judged, best first."
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "ordering": ["pk"],
            },
        ),
        migrations.RemoveConstraint(
            model_name="team",
            name="team_stop_reason",
        ),
        migrations.AddField(
            model_name="arm",
            name="repeats",
            field=models.PositiveIntegerField(db_default=1, default=1),
        ),
        migrations.AddField(
            model_name="arm",
            name="schedule",
            field=models.JSONField(help_text="Its ScheduleSpec.", null=True),
        ),
        migrations.AddField(
            model_name="arm",
            name="schedule_limit",
            field=models.FloatField(
                help_text="What the schedule's shares are of: its limit at the launch.", null=True
            ),
        ),
        migrations.AddField(
            model_name="team",
            name="lane",
            field=models.PositiveIntegerField(
                help_text="For a replacement, the number of the first team in its lane.", null=True
            ),
        ),
        migrations.AddField(
            model_name="team",
            name="mark_step",
            field=models.PositiveIntegerField(help_text="Or after which of its steps.", null=True),
        ),
        migrations.AddField(
            model_name="team",
            name="mark_time",
            field=models.FloatField(help_text="Where on its clock it next waits.", null=True),
        ),
        migrations.AddField(
            model_name="team",
            name="origin",
            field=models.ForeignKey(
                help_text="Its parent's best, which it starts from.",
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="teams.submission",
            ),
        ),
        migrations.AddField(
            model_name="team",
            name="parent",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="forks",
                to="teams.team",
            ),
        ),
        migrations.AddField(
            model_name="team",
            name="repeat",
            field=models.PositiveIntegerField(db_default=1, default=1, help_text="From 1."),
        ),
        migrations.AddField(
            model_name="team",
            name="seconds_before",
            field=models.FloatField(db_default=0, default=0, help_text="Used in its lane."),
        ),
        migrations.AddField(
            model_name="team",
            name="steps_before",
            field=models.PositiveIntegerField(db_default=0, default=0, help_text="Likewise."),
        ),
        migrations.AddField(
            model_name="team",
            name="waiting_since",
            field=models.DateTimeField(help_text="Set while it waits at that mark.", null=True),
        ),
        migrations.AlterField(
            model_name="agent",
            name="activity",
            field=models.CharField(
                blank=True,
                choices=[
                    ("starting", "Starting"),
                    ("waiting", "Waiting for its turn at the model"),
                    ("thinking", "Waiting for the model"),
                    ("retrying", "Retrying the model"),
                    ("working", "Running tools"),
                    ("idle", "Waiting for its team"),
                    ("scoring", "Waiting for a verdict"),
                    ("outside", "Waiting for its client's next call"),
                    ("at_mark", "Waiting at a mark"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="agent",
            name="stop_reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("no_gain", "No gain"),
                    ("retired", "Retired"),
                    ("time_limit", "Time limit"),
                    ("max_steps", "Step limit"),
                    ("target_score", "Target score"),
                    ("max_cost", "Spending cap"),
                    ("stopped", "Stopped"),
                    ("stuck", "Stuck"),
                    ("policy", "Safety policy"),
                    ("no_show", "Seat not taken"),
                    ("error", "Error"),
                ],
                max_length=16,
            ),
        ),
        migrations.AlterField(
            model_name="arm",
            name="team_count",
            field=models.PositiveIntegerField(help_text="Of all repeats, without replacements."),
        ),
        migrations.AlterField(
            model_name="team",
            name="stop_reason",
            field=models.CharField(
                choices=[("no_gain", "No gain"), ("retired", "Retired"), ("error", "Error")],
                db_default="",
                default="",
                max_length=16,
            ),
        ),
        migrations.AddConstraint(
            model_name="team",
            constraint=models.CheckConstraint(
                condition=models.Q(("stop_reason__in", ["", "no_gain", "retired", "error"])),
                name="team_stop_reason",
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="arm",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="decisions",
                to="teams.arm",
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="team",
            field=models.OneToOneField(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="teams.team",
            ),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(
                fields=("arm", "repeat", "mark"), name="decision_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("mark", None), models.Q(("team", None), _negated=True)),
                    models.Q(models.Q(("mark", None), _negated=True), ("team", None)),
                    _connector="OR",
                ),
                name="decision_is_of_a_mark_or_a_team",
            ),
        ),
    ]
