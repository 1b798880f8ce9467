"""These tables keep the source files that lay beside a solution when it was handed in.

Unlike a snapshot they belong to the run's record, and stay when its workspaces are freed.
"""

from django.db import models

from sandbox.files import File, Files
from teams.models.agents import Agent
from teams.models.submissions import Submission


class SourceText(models.Model):
    """A text is the content of a source file. It is kept once, however many hand-ins have it."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+", db_index=False)
    digest = models.CharField(max_length=64)
    data = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["agent", "digest"], name="source_text_digest")
        ]


class Sources(models.Model):
    """A submission's sources show how it was made. One that had none has no row."""

    submission = models.OneToOneField(Submission, models.CASCADE, primary_key=True)
    listing = models.JSONField(help_text="By path: its text's digest, and if it is executable.")
    left_out = models.TextField(blank=True, help_text="What was over the limits, in words.")

    def files(self) -> Files:
        digests = {digest for digest, _ in self.listing.values()}
        own = SourceText.objects.filter(agent=self.submission.agent_id, digest__in=digests)
        texts = {text.digest: bytes(text.data) for text in own}
        return {
            path: File(texts[digest], executable)
            for path, (digest, executable) in sorted(self.listing.items())
        }
