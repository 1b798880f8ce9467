from django.db import models


class CheckKind(models.TextChoices):
    """Each kind but the picture is a method of `verifiers.readiness.Checker`."""

    PREPARE = "prepare"
    OUTPUT = "output"
    STARTER = "starter"
    PACKAGES = "packages"
    ENVIRONMENT = "environment"
    PICTURE = "picture"


class Check(models.Model):
    """A process with no sandbox asks a worker for this, and deletes it once it has the answer."""

    kind = models.CharField(max_length=16, choices=CheckKind)
    needs = models.JSONField(default=dict, help_text="The Needs that its worker must meet.")
    question = models.JSONField()
    question_files = models.BinaryField()
    worker_id = models.UUIDField(null=True)
    answer = models.JSONField(null=True)
    answer_files = models.BinaryField(default=b"")
    expires_at = models.DateTimeField(help_text="Nobody waits for the answer after this.")
