"""A request that comes with a key is carried out once, and each repeat of it gets the same outcome.

Whoever claims a key does the work, and then keeps its outcome or releases the key. An outcome is
any bytes. Claiming belongs in no transaction, as other requests must see a claim at once.

Work is `atomic` if it keeps its outcome in the transaction that does it. A claim with no outcome
has then changed nothing, so a repeat may take it over from a server that has stopped. If that
server was only slow, its transaction fails. Other work that was cut off is never tried again.
"""

import base64
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING
from uuid import UUID, uuid4

from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac

from inputs.faults import InputError
from teams.actions import chores
from teams.models import Launch, Receipt
from teams.queries.connections import release_connection

if TYPE_CHECKING:  # cryptography takes 7 MB, which an idle server has no need of.
    from cryptography.fernet import Fernet

KEPT = timedelta(days=7)
LOST_AFTER = timedelta(seconds=30)
BEAT_SECONDS = 5.0
LONGEST_WAIT = 45.0  # seconds: longer than LOST_AFTER, and shorter than a proxy's usual minute
PAUSE = 0.1


class Unfinished(InputError):
    """Another request with the key is still at work, or its server stopped while it was."""

    def __init__(self) -> None:
        super().__init__("The same request is still being carried out. Send it again in a moment.")


class OtherContent(Exception):
    """The key belongs to a request that asked for something else."""


@dataclass(frozen=True)
class Key:
    """Two people's keys never match. A repeat must have the same `content`."""

    user_id: int
    text: str
    content: str = ""

    def hashed(self, purpose: str) -> bytes:
        value = f"{self.user_id} {self.text}".encode(errors="replace")
        return salted_hmac(f"pat receipts: {purpose}", value, algorithm="sha256").digest()

    @property
    def digest(self) -> str:
        return self.hashed("digest").hex()

    @property
    def fingerprint(self) -> str:
        return self.content and self.hashed(f"content {self.content}").hex()

    @property
    def cipher(self) -> "Fernet":
        from cryptography.fernet import Fernet

        return Fernet(base64.urlsafe_b64encode(self.hashed("outcome")))


@dataclass
class Claim:
    """The work is the caller's to do while there is no `outcome`. With no key, none is stored."""

    key: Key | None = None
    outcome: bytes | None = None
    holder: UUID = field(default_factory=uuid4)

    def keep(self, outcome: bytes = b"", launch: Launch | None = None) -> None:
        """Store the outcome, or raise Unfinished if a repeat has taken the claim over.

        If the outcome is a `launch` that is still being prepared, its refusal frees the key.
        """
        if self.key:
            sealed = self.key.cipher.encrypt(zlib.compress(outcome)).decode()
            if not self._open().update(sealed_outcome=sealed, launch=launch):
                raise Unfinished
        self.outcome = outcome

    def release(self) -> None:
        """Let the key be claimed again, unless an outcome has been stored."""
        self._open().delete()

    def beat(self) -> None:
        self._open().update(seen_at=Now())

    def _open(self) -> QuerySet[Receipt]:
        if self.key is None:
            return Receipt.objects.none()
        return Receipt.objects.filter(digest=self.key.digest, holder=self.holder, sealed_outcome="")


@contextmanager
def claimed(key: Key, *, atomic: bool) -> Iterator[Claim]:
    """Give the claim on the key. Atomic work that ends without an outcome leaves the key free.

    This waits for an earlier request that is still at work, and then raises Unfinished. It also
    raises OtherContent.
    """
    claim = _claim(key, take_over=atomic)
    if not atomic or claim.outcome is not None:
        yield claim
        return
    ended = threading.Event()
    beats = threading.Timer(BEAT_SECONDS, chores.repeat, (claim.beat, BEAT_SECONDS, ended))
    beats.daemon = True
    beats.start()
    try:
        yield claim
    finally:
        ended.set()
        beats.cancel()
        claim.release()


def _claim(key: Key, *, take_over: bool) -> Claim:
    Receipt.objects.filter(created_at__lt=Now() - KEPT).delete()
    claim, deadline = Claim(key), time.monotonic() + LONGEST_WAIT
    mine = {"holder": claim.holder, "fingerprint": key.fingerprint}
    lost = Receipt.objects.filter(
        digest=key.digest, sealed_outcome="", seen_at__lt=Now() - LOST_AFTER
    )
    while True:
        if take_over and lost.update(**mine, seen_at=Now(), created_at=Now()):
            return claim
        receipt, made = Receipt.objects.get_or_create(digest=key.digest, defaults=mine)
        if made:
            return claim
        if receipt.fingerprint != key.fingerprint:
            raise OtherContent
        if receipt.sealed_outcome:
            return Claim(key, zlib.decompress(key.cipher.decrypt(receipt.sealed_outcome)))
        if time.monotonic() >= deadline:
            raise Unfinished
        _pause()


def _pause() -> None:
    release_connection()
    time.sleep(PAUSE)
