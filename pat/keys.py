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
    key = uuid.uuid4().hex if key is None else str(key)
    if not re.fullmatch(r"[!-~]([ -~]{0,253}[!-~])?", key):
        rule = "must be 1 to 255 ASCII characters, with no space at an end"
        raise refusal([Fault("idempotency_key", rule)])
    try:
        yield {HEADER: key}
    except (Unreachable, KeyboardInterrupt) as error:
        retry = f"To retry and not pay twice, give idempotency_key={key!r}."
        error.add_note(f"It may have gone through. {retry}")
        raise
