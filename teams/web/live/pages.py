"""This module lists the pages that keep themselves up to date, and renders their updates."""

import gzip
import io
from dataclasses import dataclass

from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest
from django.urls import Resolver404, resolve
from django_htmx.middleware import HtmxDetails

from teams.actions.messages import events
from teams.models import Submission
from teams.web.live.presses import Lane


@dataclass(frozen=True)
class Page:
    path: str
    kind: str = ""  # with `pk`, the part of a run that it is about
    pk: int = 0
    lane: Lane = Lane.SHARED
    offers_launch: bool = False  # whether it differs for those who may launch
    has_chart: bool = False

    def group(self) -> str:
        """Name the group whose events say that the page has changed."""
        if self.kind == "submission":
            by = Submission.objects.filter(pk=self.pk).values_list("agent", flat=True)
            return events.group("agent", by.first() or 0)
        return events.group(self.kind, self.pk) if self.kind else events.EXPERIMENTS


def page_at(path: str) -> Page | None:
    """Return the live page that has this path, if any does."""
    try:
        route = resolve(path)
    except Resolver404:
        return None
    if (pk := route.kwargs.get("pk", 0)) >= 10**18:
        return None
    return {
        "runs": Page(path, lane=Lane.PERSONAL),
        "workers": Page(path, lane=Lane.PERSONAL),
        "pooled-report": Page(path, lane=Lane.COSTLY),
        "experiment": Page(path, "experiment", pk, offers_launch=True, has_chart=True),
        "wall": Page(path, "experiment", pk),
        "report": Page(path, "experiment", pk, Lane.COSTLY, offers_launch=True),
        "team": Page(path, "team", pk),
        "timeline": Page(path, "team", pk, Lane.COSTLY),
        "agent": Page(path, "agent", pk, Lane.PERSONAL),
        "submission": Page(path, "submission", pk),
    }.get(route.url_name or "")


def render(path: str, query: str, visitor: HttpRequest, host: str, scheme: str) -> bytes:
    """Return the view's answer to the visitor, compressed. It is empty if the view gave no page.

    Nothing in it is the visitor's alone. The header, which has their name, is cut off. The request
    has no cookie, so its forms get a CSRF token that is nobody's, and each page puts in its own.
    """
    headers = [(b"host", host.encode("latin-1")), (b"hx-request", b"true")]
    scope = {"method": "GET", "scheme": scheme, "path": path, "headers": headers}
    request = ASGIRequest(scope | {"query_string": query}, io.BytesIO())
    request.user, request.session = visitor.user, visitor.session
    vars(request)["htmx"] = HtmxDetails(request)
    route = request.resolver_match = resolve(path)
    response = route.func(request, **route.kwargs)
    if response.status_code not in (200, 422):
        return b""
    body: bytes = response.content
    if response["Content-Type"].startswith("text/html"):
        body = body[body.index(b"<main") : body.rindex(b"</main>") + len(b"</main>")]
    return gzip.compress(body, compresslevel=3)
