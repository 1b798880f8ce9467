"""A submission's sources are stored with it, so that any hand-in that wins later has them."""

import hashlib

from django.db import transaction

from sandbox.files import Files
from teams.actions.lifecycle.leases import Lease
from teams.models import Sources, SourceText, Submission


@transaction.atomic
def store(lease: Lease, submission: Submission, files: Files, left_out: str) -> None:
    """Store the sources of one of the agent's submissions. A repeat changes nothing."""
    lease.fence()
    if Sources.objects.filter(submission=submission).exists():
        return
    digests = {path: hashlib.sha256(file.content).hexdigest() for path, file in files.items()}
    texts = {digests[path]: file.content for path, file in files.items()}
    known = SourceText.objects.filter(agent=lease.agent, digest__in=texts)
    SourceText.objects.bulk_create(
        SourceText(agent=lease.agent, digest=digest, data=texts[digest])
        for digest in texts.keys() - set(known.values_list("digest", flat=True))
    )
    listing = {path: [digests[path], file.executable] for path, file in files.items()}
    Sources.objects.create(submission=submission, listing=listing, left_out=left_out)
