"""A blob holds bytes under their digest, for as long as a row refers to it."""

import hashlib
from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from forum.models import Post
from sandbox.files import Files, pack
from teams.actions import locks, statements
from teams.models import Agent, Blob, Experiment, ProblemVersion, Ruling, Submission

_STORE = """
    INSERT INTO teams_blob (digest, data) VALUES (%(digest)s, {data})
    ON CONFLICT DO NOTHING RETURNING digest"""


def store(data: bytes) -> str:
    """Keep the bytes once, and return their digest. Refer to it in the same transaction."""
    digest = hashlib.sha256(data).hexdigest()
    locks.take(locks.Lock.BLOBS, shared=True)
    statements.write_bytes(_STORE, data, digest=digest)
    return digest


def store_files(files: Files) -> str:
    return store(pack(files))


@transaction.atomic
def release(digests: Collection[str]) -> None:
    """Delete those of these blobs that nothing refers to."""
    locks.take(locks.Lock.BLOBS)
    uses: list[QuerySet[Any]] = [
        table.objects.filter(blob=OuterRef("pk")) for table in (Submission, ProblemVersion, Ruling)
    ]
    uses += [
        Agent.objects.filter(prompt=OuterRef("pk")),
        Experiment.objects.filter(start=OuterRef("pk")),
        Post.objects.exclude(files_digest="").filter(files_digest=OuterRef("pk")),
    ]
    unused = [~Exists(rows) for rows in uses]
    Blob.objects.filter(*unused, pk__in=digests).only("pk").delete()
