from typing import Any

import django.db.models.deletion
from django.db import migrations, models

# A restore drops the tables and leaves the function, so this replaces it.
NOTE_LATE_EDITS = """
    CREATE OR REPLACE FUNCTION pat_note_late_edit() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        INSERT INTO teams_lateedit (step_id) VALUES (NEW.id);
        RETURN NULL;
    END $$;
    CREATE TRIGGER note_late_edit AFTER UPDATE OF text, reasoning, calls, results ON teams_step
    FOR EACH ROW WHEN (OLD.created_at <= clock_timestamp() - interval '30 seconds')
    EXECUTE FUNCTION pat_note_late_edit()"""


def key() -> tuple[str, Any]:
    return "id", models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


class Migration(migrations.Migration):
    dependencies = [("teams", "0034_needs_and_offers")]

    operations = [
        migrations.CreateModel(
            name="LateEdit", fields=[key(), ("step_id", models.BigIntegerField())]
        ),
        migrations.CreateModel(
            name="SearchSegment",
            fields=[
                key(),
                (
                    "of",
                    models.CharField(
                        choices=[("steps", "Steps"), ("posts", "Posts")], max_length=8
                    ),
                ),
                ("number", models.BigIntegerField(help_text="Its first id, divided by SIZE.")),
                (
                    "end",
                    models.BigIntegerField(
                        default=0, help_text="It covers its ids below this one."
                    ),
                ),
                (
                    "runs",
                    models.JSONField(
                        default=list, help_text="The ids of the experiments that it covers."
                    ),
                ),
                (
                    "builds",
                    models.PositiveIntegerField(
                        default=0, help_text="How often it has been built."
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("of", "number"), name="segment_number")
                ]
            },
        ),
        migrations.CreateModel(
            name="SearchShard",
            fields=[
                key(),
                ("number", models.PositiveSmallIntegerField()),
                ("bitmaps", models.BinaryField()),
                (
                    "segment",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="teams.searchsegment",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("segment", "number"), name="shard_number")
                ]
            },
        ),
        migrations.RunSQL([NOTE_LATE_EDITS], "DROP FUNCTION pat_note_late_edit CASCADE"),
    ]
