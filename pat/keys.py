"""A request that spends money has an idempotency key, so that the server carries it out once."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from inputs.faults import Fault
from pat.errors import Unreachable, refusal

HEADER = "Idempotency-Key"


@contextmanager
def keyed(key: str | None) -> Iterator[dict[str, str]]:
    """Yield the request's headers. If its outcome stays unknown, the error gives its key."""
    if key is not None and not re.fullmatch(r"[!-~]([ -~]{0,253}[!-~])?", key):
        raise refusal([Fault("key", "must be 1 to 255 ASCII characters, with no space at an end")])
    key = key or uuid.uuid4().hex
    try:
        yield {HEADER: key}
    except (Unreachable, KeyboardInterrupt) as error:
        error.add_note(f"It may have gone through. To retry and not pay twice, give key={key!r}.")
        raise
