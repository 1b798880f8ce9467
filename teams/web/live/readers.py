"""This module decides which readers of a page see the same, and whether they still may."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module

from django.conf import settings
from django.contrib.auth import get_user
from django.contrib.auth.models import AnonymousUser, User
from django.contrib.sessions.models import Session
from django.http import HttpRequest
from django.utils import timezone

from teams.models import Experiment
from teams.queries.privacy import Clearance
from teams.web import permissions
from teams.web.live.pages import Page


@dataclass(frozen=True)
class Rights:
    """This is all that a page may ask about its reader. Those with equal rights share updates."""

    clearance: Clearance
    launches: bool
    controls: bool
    person: int | None  # on a page about many runs, which is never shared between people


@dataclass(frozen=True, eq=False)
class Reader:
    """A reader is one open page's visitor, as they were when its socket opened."""

    visitor: HttpRequest  # of which only the user and the session are set
    rights: Rights
    host: str
    scheme: str


def admit(page: Page, session_key: str | None, host: str, scheme: str) -> Reader | None:
    """Return the reader who has this session, or None if they may not read the page."""
    visitor = HttpRequest()
    visitor.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    visitor.user = get_user(visitor)
    rights = _rights(page, _run(page), visitor.user, visitor)
    return Reader(visitor, rights, host, scheme) if rights else None


def unchanged(page: Page, readers: Collection[Reader]) -> set[Reader]:
    """Return those who still have their session and their rights, in at most three queries."""
    keys = {reader.visitor.session.session_key for reader in readers}
    sessions = Session.objects.filter(pk__in=keys, expire_date__gt=timezone.now())
    lasting, run = set(sessions.values_list("pk", flat=True)), _run(page)
    active = User.objects.filter(is_active=True).select_related("account")
    people = active.in_bulk({reader.visitor.user.pk for reader in readers} - {None})

    def is_unchanged(reader: Reader) -> bool:
        user = reader.visitor.user
        if isinstance(user, User):
            now = people.get(user.pk)
            if now is None or now.password != user.password:  # a new one ends other sessions
                return False
            user = now
        return _rights(page, run, user, reader.visitor) == reader.rights

    signed_in = (each for each in readers if each.visitor.session.session_key in lasting)
    return set(filter(is_unchanged, signed_in))


def _run(page: Page) -> Experiment | None:
    return permissions.run_of(page.kind, page.pk) if page.kind else None


def _rights(
    page: Page, run: Experiment | None, user: User | AnonymousUser, visitor: HttpRequest
) -> Rights | None:
    if not (user.has_perm(permissions.READ) or permissions.holds_link(visitor, run)):
        return None
    return Rights(
        clearance=Clearance.of(user),
        launches=(page.offers_launch or not page.kind) and permissions.may_launch(user),
        controls=permissions.may_control(user, run),
        person=None if page.kind else user.pk,
    )
