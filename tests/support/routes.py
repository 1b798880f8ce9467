"""This module lists every page and API route, so that a test of them all can't miss a new one."""

import re
import uuid

from django.urls import URLPattern

from teams.web.api import api
from teams.web.urls import urlpatterns


def routes(ids, name="x"):
    """Yield methods and paths. `ids` has the ids to visit for each kind, as {"teams": [1, 2]}."""
    pages = [f"/{each.pattern}" for each in urlpatterns if isinstance(each, URLPattern)]
    patterns = [(method, path) for path in pages for method in ("GET", "POST")]
    operations = api.get_openapi_schema()["paths"].items()
    patterns += [(method.upper(), path) for path, methods in operations for method in methods]
    for method, pattern in patterns:
        if "^" in pattern:
            yield method, "/report/scores.csv"
        elif pattern != "/sign-out":
            kind = re.search(r"(\w+)/(<int:pk>|\{id\})", pattern)
            for pk in ids.get(kind and kind[1], [1]):
                path = re.sub(r"<int:pk>|\{id\}", str(pk), pattern)
                path = re.sub(r"<int:number>|\{number\}", "1", path)
                path = path.replace("<uuid:pk>", str(uuid.UUID(int=0)))
                yield method, re.sub(r"<.*>|\{.*\}", name, path)
