"""This module says who may do what. Pages, the API and WebSockets all ask it."""

from django.contrib.auth.models import AnonymousUser, User
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import Http404, HttpRequest

from teams.models import Experiment, Rank
from teams.queries import selection
from teams.queries.people import rank_of

READ = "teams.view_experiment"
LAUNCH = "teams.add_experiment"
CONTROL = "teams.change_experiment"  # of one run
ADMINISTER = "teams.administer"  # no role grants it, so only superusers have it

SHARED = "shared"  # in a session: the keys of the read-only links that it has opened

_PATH_TO = {
    "experiment": "pk",
    "team": "teams",
    "agent": "teams__agents",
    "submission": "teams__submissions",
}


class RoleBackend:
    """This backend answers Django's `has_perm` from a person's role, and signs nobody in."""

    def authenticate(self, request: HttpRequest | None) -> None:
        return None

    def has_perm(self, user: User | AnonymousUser, perm: str, run: Experiment | None) -> bool:
        if isinstance(user, User):
            wants = perm == LAUNCH or (perm == CONTROL and run and run.owner_id == user.pk)
            if perm == READ or (wants and rank_of(user) is Rank.MEMBER):
                return True
        raise PermissionDenied  # Django then asks no other backend


def run_of(kind: str, pk: int | str) -> Experiment | None:
    """The result is the run that holds this experiment, team, agent or submission."""
    if not str(pk).isdecimal() or len(str(pk)) > 18:
        return None
    return Experiment.objects.filter(**{_PATH_TO[kind]: pk}).only("owner", "share_key").first()


def may_read(request: HttpRequest, kind: str, pk: int | str) -> bool:
    """Someone who is signed out may read only the runs whose links they have opened."""
    return request.user.has_perm(READ) or holds_link(request, run_of(kind, pk))


def holds_link(request: HttpRequest, run: Experiment | None) -> bool:
    return run is not None and run.share_key in request.session.get(SHARED, [])


def may_launch(user: User | AnonymousUser) -> bool:
    return user.has_perm(LAUNCH)


def may_control(user: User | AnonymousUser, experiment: Experiment | None) -> bool:
    return user.has_perm(CONTROL, experiment)


def controlled_study(user: User | AnonymousUser, name: str) -> list[Experiment]:
    """Return the study's runs that the user may control, or raise Http404 or PermissionDenied."""
    if not (runs := selection.of_study(name)):
        raise Http404
    if own := [run for run in runs if may_control(user, run)]:
        return own
    raise PermissionDenied("None of the study's runs is yours.")


def controlled_by(user: User | AnonymousUser) -> Q:
    """The filter picks the experiments for which `may_control` holds."""
    if user.is_superuser:
        return Q()
    return Q(owner=user.pk) if may_launch(user) else Q(pk__in=[])
