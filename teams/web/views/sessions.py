"""These views sign a person in by link or password, sign them out, and open a read-only link."""

from django.contrib import auth, messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from inputs.text import storable_text
from teams.actions import accounts
from teams.models import Experiment
from teams.queries import people
from teams.web.permissions import SHARED

MOST_SHARED = 50
TOO_MANY = "Too many attempts. Wait 15 minutes, or use a sign-in link."


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
@sensitive_post_parameters("password", "key")
def sign_in(request: HttpRequest) -> HttpResponse:
    if "key" in request.POST or (request.method != "POST" and "key" in request.GET):
        response = _by_link(request)
        # With "no-referrer" a browser would send no origin either, and the form would be refused.
        response["Referrer-Policy"] = "strict-origin"
        return response
    if request.method == "POST":
        return _by_password(request)
    return redirect("home") if request.user.is_authenticated else render(request, "signed_out.html")


def _by_link(request: HttpRequest) -> HttpResponse:
    """Only pressing the button uses a link up, as chats and mail scanners open what they see."""
    try:
        if request.method != "POST":
            key = request.GET["key"]
            context = {"key": key, "person": people.user_of_link(key)}
            return render(request, "sign_in_link.html", context)
        user = accounts.use_link(request.POST["key"])
    except people.BadLink as error:
        return _refuse_link(request, error)
    auth.login(request, user, "django.contrib.auth.backends.ModelBackend")
    request.session["by_link"] = True
    invited = user.username != accounts.OWNER and not user.has_usable_password()
    return redirect("account" if invited else "home")


def _refuse_link(request: HttpRequest, error: people.BadLink) -> HttpResponse:
    if request.user.is_authenticated:
        if isinstance(error, people.UnknownLink):
            still = f"You are still signed in as {request.user}."
            messages.warning(request, f"That link doesn't work. {error} {still}")
        return redirect("home")
    guessing = isinstance(error, people.UnknownLink) and not accounts.note_attempt(
        _address(request)
    )
    return render(request, "sign_in_link.html", {"why": error}, status=429 if guessing else 403)


def _by_password(request: HttpRequest) -> HttpResponse:
    name = storable_text(request.POST.get("name", "")).strip().lower()
    attempt = accounts.note_attempt(_address(request), name)
    if attempt is None:
        return _refuse(request, TOO_MANY)
    password = storable_text(request.POST.get("password", "")[: accounts.MAX_PASSWORD])
    user = auth.authenticate(request, username=name, password=password)
    if user is None:
        return _refuse(request, "That name and password don't match.")
    accounts.forget_attempt(attempt)
    auth.login(request, user)
    return redirect(_asked_for(request) or "home")


def _asked_for(request: HttpRequest) -> str:
    """Return the address at which the person was asked to sign in, if it is a path of this site."""
    address = request.POST.get("next", "")
    is_own = address.startswith("/") and url_has_allowed_host_and_scheme(address, None)
    return address if is_own else ""


def _address(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))


def _refuse(request: HttpRequest, why: str) -> HttpResponse:
    context = {"why": why, "next": _asked_for(request)}
    return render(request, "signed_out.html", context, status=429 if why is TOO_MANY else 403)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("sign-in")


@require_safe
@never_cache
def shared(request: HttpRequest, key: str) -> HttpResponse:
    experiment = Experiment.objects.filter(share_key=key).first()
    if experiment is None:
        raise Http404
    request.session[SHARED] = [*request.session.get(SHARED, []), key][-MOST_SHARED:]
    return redirect("experiment", experiment.pk)
