"""The logo and the error pages lead home, which is a page that this visitor may see."""

from django.template import Context
from django.urls import reverse

from teams.models import Experiment
from teams.web.permissions import SHARED


def address(context: Context) -> str:
    """Lead a holder of shared links to the page's own run, or else to the one opened last."""
    request = context.get("request")  # which the page of a server error lacks
    if request is None or request.user.is_authenticated:
        return reverse("home")
    keys = request.session.get(SHARED, [])
    shared = dict(Experiment.objects.filter(share_key__in=keys).values_list("share_key", "pk"))
    runs = [shared[key] for key in keys if key in shared]
    if not runs:
        return reverse("sign-in")
    own = context.get("experiment") or getattr(context.get("chosen"), "only", None)
    return reverse("experiment", args=[own.pk if own and own.pk in runs else runs[-1]])
