from django.conf import settings
from django.db import models
from django.utils import timezone

from teams.models.columns import dollars


class Rank(models.TextChoices):
    """A rank is a person's role. Administrators are Django's superusers."""

    ADMINISTRATOR = "administrator"
    MEMBER = "member"
    VIEWER = "viewer"


class Account(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True)
    launches = models.BooleanField(default=False, help_text="A member does, and a viewer doesn't.")
    quota = models.FloatField(null=True, help_text="Dollars in all; null for no limit.")
    spent_on_deleted = dollars()
    spent_on_checks = dollars()  # before launches that then did not happen
    link_digest = models.CharField(
        max_length=64, blank=True, default="", help_text="The hash of their latest sign-in link."
    )
    link_expires_at = models.DateTimeField(null=True, help_text="Null once the link is used.")


class ApiToken(models.Model):
    """Only a hash is kept, so a copy of the database signs nobody in."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="api_tokens")
    name = models.CharField(max_length=100, blank=True)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, help_text="Null if it lasts until it is revoked.")

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class SignInAttempt(models.Model):
    """This records an attempt to sign in that has not succeeded."""

    address = models.CharField(max_length=64)
    username = models.CharField(max_length=150, blank=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
