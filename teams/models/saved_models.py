import base64
import hashlib
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import models

from llm.model import ModelSpec
from llm.pricing import tariff_of
from llm.tariffs import Tariff

if TYPE_CHECKING:  # cryptography takes 7 MB, which an idle server has no need of.
    from cryptography.fernet import Fernet


class UnreadableKey(Exception):
    pass


class SavedModel(models.Model):
    """This holds a model's address, prices and key. One given inline at a launch is unlisted."""

    label = models.CharField(max_length=200)
    listed = models.BooleanField(default=True)
    config = models.JSONField()
    sealed_key = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["label"], condition=models.Q(listed=True), name="listed_model_label"
            )
        ]

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec.model_validate(self.config)

    @property
    def tariff(self) -> Tariff:
        """Return the rates that a run would have if it were launched now."""
        return tariff_of(self.spec)

    def seal(self, key: str) -> None:
        """Encrypt `key` together with the address that this model has now."""
        bound = f"{self.spec.base_url}\n{key}"
        self.sealed_key = _cipher().encrypt(bound.encode()).decode() if key else ""

    def key_for(self, base_url: str) -> str:
        """Give the key if it was saved with this very address, and otherwise the empty string."""
        from cryptography.fernet import InvalidToken

        if not self.sealed_key:
            return ""
        try:
            address, _, key = _cipher().decrypt(self.sealed_key).decode().partition("\n")
        except InvalidToken:
            raise UnreadableKey(
                f"The key of “{self.label}” was saved under another PAT_SECRET_KEY. "
                "Restore that setting, or enter the key again on the Models page."
            ) from None
        return key if address == base_url else ""


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet

    secret = hashlib.sha256(f"pat model keys:{settings.SECRET_KEY}".encode()).digest()
    return Fernet(base64.urlsafe_b64encode(secret))
