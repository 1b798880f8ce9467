"""These tables say which steps and posts may hold a phrase. They can always be built again."""

from django.db import models


class Searched(models.TextChoices):
    STEPS = "steps"
    POSTS = "posts"


class SearchSegment(models.Model):
    """A segment is the index of the steps, or of the posts, whose ids are in one range."""

    SIZE = 4096  # ids

    of = models.CharField(max_length=8, choices=Searched)
    number = models.BigIntegerField(help_text="Its first id, divided by SIZE.")
    end = models.BigIntegerField(default=0, help_text="It covers its ids below this one.")
    runs = models.JSONField(default=list, help_text="The ids of the experiments that it covers.")
    builds = models.PositiveIntegerField(default=0, help_text="How often it has been built.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["of", "number"], name="segment_number")]


class SearchShard(models.Model):
    """A shard holds a few of a segment's bitmaps, compressed. One of all zeros is not stored."""

    segment = models.ForeignKey(SearchSegment, models.CASCADE, related_name="+", db_index=False)
    number = models.PositiveSmallIntegerField()
    bitmaps = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["segment", "number"], name="shard_number")]


class LateEdit(models.Model):
    """A trigger adds one when a step's calls or results change after it may have been indexed."""

    AFTER_SECONDS = 30  # from the step's `created_at`. The trigger's migration has it too.

    step_id = models.BigIntegerField()
