"""This route says whether an experiment could run now."""

import redis
from django.conf import settings
from django.db import Error as DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.cache import never_cache

from teams.models import Role, Worker

REDIS_SECONDS = 2


@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    missing = _missing_in_postgres() + ([] if _redis_answers() else ["Redis"])
    return JsonResponse({"ok": not missing, "missing": missing}, status=503 if missing else 200)


def _missing_in_postgres() -> list[str]:
    try:
        present = set(Worker.objects.alive().values_list("role", flat=True))
    except DatabaseError:
        return ["Postgres"]
    return [f"a worker for {role}" for role in Role.values if role not in present]


def _redis_answers() -> bool:
    patience = {"socket_timeout": REDIS_SECONDS, "socket_connect_timeout": REDIS_SECONDS}
    try:
        with redis.Redis.from_url(settings.PAT_REDIS_URL, retry=None, **patience) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False
