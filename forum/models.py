from django.db import models

MAX_TITLE = 120
MAX_BODY = 64_000
PERSON = 0  # the author's id on a post by someone who is no member


class Forum(models.Model):
    """A forum numbers its posts and reads in commit order, so the numbers serve as cursors."""

    post_count = models.PositiveIntegerField(default=0)
    read_count = models.PositiveIntegerField(default=0)


class Entry(models.Model):
    number = models.PositiveIntegerField()
    key = models.CharField(max_length=64, help_text="Names the request, so a repeat adds nothing.")
    at = models.FloatField(help_text="Seconds on the clock of the forum's members.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True


class Post(Entry):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="posts", db_index=False)
    author_id = models.BigIntegerField()
    author_name = models.CharField(max_length=64)
    title = models.CharField(max_length=MAX_TITLE)
    body = models.TextField()
    stamp = models.FloatField(null=True, help_text="The author's best score when posting.")
    attachment_id = models.BigIntegerField(null=True, help_text="The attached submission.")
    files = models.JSONField(
        default=list, db_default=[], help_text="The `path` and `size` of each attached file."
    )
    files_digest = models.CharField(
        max_length=64, blank=True, db_default="", help_text="Names the stored files, if any."
    )

    class Meta:
        indexes = [
            models.Index(
                fields=["files_digest"], condition=~models.Q(files_digest=""), name="post_files"
            )
        ]
        constraints = [
            models.UniqueConstraint(fields=["forum", "number"], name="post_number"),
            models.UniqueConstraint(fields=["forum", "key"], name="post_key"),
        ]


class Read(Entry):
    forum = models.ForeignKey(Forum, models.CASCADE, related_name="reads", db_index=False)
    post = models.ForeignKey(Post, models.CASCADE, related_name="reads")
    reader_id = models.BigIntegerField(db_index=True)
    reader_name = models.CharField(max_length=64)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["forum", "number"], name="read_number"),
            models.UniqueConstraint(fields=["forum", "key"], name="read_key"),
        ]
