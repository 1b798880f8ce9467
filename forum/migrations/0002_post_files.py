from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("forum", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="post",
            name="files",
            field=models.JSONField(
                db_default=[],
                default=list,
                help_text="The `path` and `size` of each attached file.",
            ),
        ),
        migrations.AddField(
            model_name="post",
            name="files_digest",
            field=models.CharField(
                blank=True,
                db_default="",
                help_text="Names the stored files, if any.",
                max_length=64,
            ),
        ),
        migrations.AddIndex(
            model_name="post",
            index=models.Index(
                condition=models.Q(("files_digest", ""), _negated=True),
                fields=["files_digest"],
                name="post_files",
            ),
        ),
    ]
