"""A request that comes with a key is carried out once, and each repeat of it gets the same outcome.

Whoever claims a key does the work, and then keeps its outcome or releases the key. An outcome is
any bytes. None of this belongs in a transaction, as other requests must see a claim at once.
"""

import base64
import time
import zlib
from dataclasses import dataclass
from datetime import timedelta

from cryptography.fernet import Fernet
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac

from teams.models import Receipt
from teams.queries.connections import release_connection

KEPT = timedelta(days=7)
LONGEST_WAIT = 60.0  # seconds
PAUSE = 0.1


class Unfinished(Exception):
    """An earlier request with the key is still at work, or its server stopped while it was."""


@dataclass(frozen=True)
class Key:
    """Two people's keys never match."""

    user_id: int
    text: str

    def hashed(self, purpose: str) -> bytes:
        value = f"{self.user_id} {self.text}".encode(errors="replace")
        return salted_hmac(f"pat receipts: {purpose}", value, algorithm="sha256").digest()

    @property
    def digest(self) -> str:
        return self.hashed("digest").hex()

    @property
    def cipher(self) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(self.hashed("outcome")))


def claim(key: Key) -> bytes | None:
    """Return None if the work is the caller's to do, and otherwise the outcome that was kept.

    This waits for an earlier request that is still at work, and then raises Unfinished.
    """
    Receipt.objects.filter(created_at__lt=Now() - KEPT).delete()
    deadline = time.monotonic() + LONGEST_WAIT
    while True:
        receipt, made = Receipt.objects.get_or_create(digest=key.digest)
        if made:
            return None
        if receipt.sealed_outcome:
            return zlib.decompress(key.cipher.decrypt(receipt.sealed_outcome))
        if time.monotonic() >= deadline:
            raise Unfinished
        _pause()


def keep(key: Key, outcome: bytes) -> None:
    sealed = key.cipher.encrypt(zlib.compress(outcome)).decode()
    Receipt.objects.filter(digest=key.digest).update(sealed_outcome=sealed)


def release(key: Key) -> None:
    """Let the key be claimed again, as its request was refused and changed nothing."""
    Receipt.objects.filter(digest=key.digest).delete()


def _pause() -> None:
    release_connection()
    time.sleep(PAUSE)
