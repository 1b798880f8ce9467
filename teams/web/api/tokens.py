"""A bearer token names the caller, whose permissions are checked before a route runs."""

import json
from hmac import compare_digest

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest
from ninja.errors import HttpError
from ninja.security import HttpBearer

from teams.actions import accounts
from teams.queries.people import digest, user_of_token
from teams.web.permissions import ADMINISTER, READ, run_of


class Token(HttpBearer):
    """A write needs the permission `writes`, on the run of the route's `id` if `of` is its kind."""

    def __init__(self, writes: str = ADMINISTER, of: str = "") -> None:
        super().__init__()
        self.writes, self.of = writes, of

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        user = accounts.local_owner() if _is_local(token.strip()) else user_of_token(token.strip())
        route = request.resolver_match
        needed = READ if request.method in ("GET", "HEAD") else self.writes
        run = run_of(self.of, route.kwargs["id"]) if user and route and self.of else None
        if user and not user.has_perm(needed, run):
            raise HttpError(403, "Your role does not allow that.")
        return user


def _is_local(token: str) -> bool:
    """Tell whether it is the token that this start of the server left in its data folder."""
    if not token.startswith("pat_local_"):
        return False
    try:
        local = json.loads((settings.PAT_DATA_DIR / "local_token.json").read_bytes())["token"]
    except FileNotFoundError:
        return False
    return compare_digest(digest(token), digest(local))
