"""These decorators and middleware decide who may see a page, and what a page may do."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import permission_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from teams.web.permissions import ADMINISTER, READ, may_control, may_read, run_of

Handler = Callable[[HttpRequest], HttpResponse]
View = Callable[..., HttpResponseBase]

API_PREFIX = "/api/"  # has bearer tokens of its own

# Plotly makes an empty <style> and fills it through the CSSOM; the hash admits that one alone.
_EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
PAGE_POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' {_EMPTY_STYLE}; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def needs(permission: str, view: View) -> View:
    """The view needs this permission, whatever the method."""
    return _checked(permission_required(permission, raise_exception=True)(view))


def readable(view: View) -> View:
    """Everyone who is signed in may read the view, and administrators may write to it."""
    return _passes(_reads_or_administers, view)


def of_run(kind: str, view: View, *, shared: bool = True) -> View:
    """The view's `pk` is part of a run, whose readers may read it and whose owner may write."""

    def allowed(request: HttpRequest, pk: int) -> bool:
        if request.method not in ("GET", "HEAD"):
            return may_control(request.user, run_of(kind, pk))
        return may_read(request, kind, pk) if shared else request.user.has_perm(READ)

    return _passes(allowed, view)


def _reads_or_administers(request: HttpRequest, pk: object = None) -> bool:
    return request.user.has_perm(READ if request.method in ("GET", "HEAD") else ADMINISTER)


def _passes(test: Callable[[HttpRequest, Any], bool], view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not test(request, kwargs.get("pk")):
            raise PermissionDenied
        return view(request, *args, **kwargs)

    return _checked(guarded)


def _checked(view: View) -> View:
    vars(view)["checks_permission"] = True
    return view


class ClosedByDefault(MiddlewareMixin):
    """Only administrators reach a view that has no check and is not `login_not_required`."""

    async_capable = False  # or each hook would take its own trip to a thread

    def process_view(self, request: HttpRequest, view: View, *_: object) -> HttpResponse | None:
        decided = hasattr(view, "checks_permission") or not getattr(view, "login_required", True)
        if decided or request.path.startswith(API_PREFIX) or request.user.has_perm(ADMINISTER):
            return None
        return _refuse(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return _refuse(request) if isinstance(error, PermissionDenied) else None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """An address with no view asks for a sign-in like any other."""
        if request.resolver_match or request.path.startswith(API_PREFIX):
            return response
        return response if _reads_or_administers(request) else _refuse(request)


def _refuse(request: HttpRequest) -> HttpResponse:
    if request.user.is_authenticated:
        return render(request, "403.html", status=403)
    is_page = request.method == "GET" and request.resolver_match
    context = {"next": request.get_full_path() if is_page else ""}
    return render(request, "signed_out.html", context, status=403)


def content_security_policy(respond: Handler) -> Handler:
    """This middleware sets the policy, unless the view set one of its own."""

    def with_policy(request: HttpRequest) -> HttpResponse:
        response = respond(request)
        response.headers.setdefault("Content-Security-Policy", PAGE_POLICY)
        return response

    return with_policy
