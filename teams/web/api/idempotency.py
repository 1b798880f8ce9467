"""A request with an `Idempotency-Key` is carried out once, by the receipts that guard forms too."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.http import HttpRequest, HttpResponse

from inputs.faults import InputError
from teams.actions import receipts
from teams.web.api.requests import caller

HEADER = "Idempotency-Key"
REPLAYED = "Idempotent-Replayed"
MAX_CHARACTERS = 255
RETRY_SECONDS = 5

DESCRIBED: dict[str, Any] = {
    "parameters": [
        {
            "in": "header",
            "name": HEADER,
            "description": "Repeats of the request with this key are carried out only once.",
            "schema": {"type": "string", "minLength": 1, "maxLength": MAX_CHARACTERS},
        }
    ]
}


@contextmanager
def claimed(request: HttpRequest, response: HttpResponse, body: object) -> Iterator[receipts.Claim]:
    """Give the request's claim, whose outcome the route must keep in its work's transaction."""
    text = request.headers.get(HEADER)
    if text is None:
        yield receipts.Claim()
        return
    if not re.fullmatch(f"[ -~]{{1,{MAX_CHARACTERS}}}", text):
        why = f"must have 1 to {MAX_CHARACTERS} printable ASCII characters, as a UUID does"
        raise InputError(why, field=HEADER)
    content = json.dumps([request.path, body], sort_keys=True)
    key = receipts.Key(caller(request).pk, f"{HEADER}: {text}", content)
    try:
        with receipts.claimed(key, atomic=True) as claim:
            if claim.outcome is not None:
                response[REPLAYED] = "true"
            yield claim
    except receipts.OtherContent:
        why = "was already sent with another body or to another route. Use a new key"
        raise InputError(why, field=HEADER) from None
