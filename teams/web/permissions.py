"""Who may do what. Pages, the API and WebSockets all ask here, so that a new view can't forget.

Everyone who is signed in may read. What is not named here may be changed only by administrators.
"""

import re

from django.contrib.auth.models import AnonymousUser, User
from django.contrib.sessions.backends.base import SessionBase
from django.db.models import Q, QuerySet

from teams.models import Experiment, Rank
from teams.queries.people import rank_of

SHARED = "shared"  # in a session: the keys of the read-only links that it has opened

_OPEN = re.compile(r"/(sign-in|healthz|shared/.*)")
_PERSONAL = re.compile(r"/(account(/.*)?|sign-out|analyze)")
_LAUNCHING = re.compile(r"/(launch(/.*)?|api/experiments)")
_ADMINISTRATION = re.compile(r"/(people(/.*)?|models/.+)")
_PART_OF_A_RUN = re.compile(
    r"/(?:api/|ws/)?(experiments|teams|agents|submissions)/(\d{1,18})(/.*)?"
)
_NOT_SHARED = ("/export", "/plan")
_PATH_TO = {
    "experiments": "pk",
    "teams": "teams",
    "agents": "teams__agents",
    "submissions": "teams__submissions",
}


def allows(user: User | AnonymousUser, session: SessionBase, path: str, *, writes: bool) -> bool:
    if _OPEN.fullmatch(path):
        return True
    part = _PART_OF_A_RUN.fullmatch(path)
    if isinstance(user, AnonymousUser):
        readable = part and not writes and part[3] not in _NOT_SHARED
        return bool(
            part and readable and _run_of(part).filter(pk__in=shared_with(session)).exists()
        )
    if user.is_superuser or _PERSONAL.fullmatch(path):
        return True
    if _ADMINISTRATION.fullmatch(path):
        return False
    if _LAUNCHING.fullmatch(path) and (writes or not path.startswith("/api/")):
        return rank_of(user) is Rank.MEMBER
    if not writes:
        return True
    return bool(part and rank_of(user) is Rank.MEMBER and _run_of(part).filter(owner=user).exists())


def shared_with(session: SessionBase) -> QuerySet[Experiment]:
    return Experiment.objects.filter(share_key__in=session.get(SHARED, []))


def may_launch(user: User | AnonymousUser) -> bool:
    return isinstance(user, User) and rank_of(user) is not Rank.VIEWER


def may_control(user: User | AnonymousUser, experiment: Experiment) -> bool:
    return user.is_superuser or (user.pk == experiment.owner_id and may_launch(user))


def controlled_by(user: User | AnonymousUser) -> Q:
    """Picks the experiments for which `may_control` holds."""
    if user.is_superuser:
        return Q()
    return Q(owner=user.pk) if may_launch(user) else Q(pk__in=[])


def _run_of(part: re.Match[str]) -> QuerySet[Experiment]:
    return Experiment.objects.filter(**{_PATH_TO[part[1]]: int(part[2])})
