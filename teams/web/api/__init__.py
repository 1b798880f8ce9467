"""This package is the HTTP API. Its OpenAPI description is at /api/openapi.json."""

from dataclasses import asdict

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, ValidationError

from inputs import commas
from inputs.faults import Fault, InputError
from inputs.json_text import in_json_terms
from sandbox.protocol import SandboxError
from teams.actions.receipts import Unfinished
from teams.queries.people import ExpiredToken
from teams.web.api import (
    backtest,
    diffusion,
    experiments,
    export,
    idempotency,
    launches,
    network,
    problems,
    records,
    reports,
    rulings,
    seats,
)
from teams.web.api.tokens import Token

# The interactive docs page is off, as it loads its scripts from the internet.
api = NinjaAPI(title="pat", version="1", auth=Token(), docs_url=None, urls_namespace="api")
for routes in (
    experiments,
    launches,
    records,
    network,
    problems,
    rulings,
    reports,
    backtest,
    diffusion,
    export,
    seats,
):
    api.add_router("", routes.router)


def _refuse(request: HttpRequest, status: int, detail: str, **more: object) -> HttpResponse:
    return api.create_response(request, {"detail": detail, **more}, status=status)


@api.exception_handler(InputError)
def _bad_input(request: HttpRequest, error: InputError) -> HttpResponse:
    told = InputError(in_json_terms(error.faults))
    return _refuse(request, 422, str(told), faults=[asdict(fault) for fault in told.faults])


@api.exception_handler(Unfinished)
def _unfinished(request: HttpRequest, error: Unfinished) -> HttpResponse:
    response = _refuse(request, 409, str(error))
    response["Retry-After"] = idempotency.RETRY_SECONDS
    return response


@api.exception_handler(ValidationError)
def _bad_parameter(request: HttpRequest, error: ValidationError) -> HttpResponse:
    said = [(str(each["loc"][-1]), each["msg"]) for each in error.errors]
    faults = [Fault(name, why + commas.advice(request.GET.get(name))) for name, why in said]
    return _bad_input(request, InputError(faults))


@api.exception_handler(AuthenticationError)
def _no_token(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    if request.headers.get("Authorization", "").lower().startswith("bearer "):
        return _ask_for_token(request, "That token is wrong, or has been revoked.")
    return _ask_for_token(request, "Send `Authorization: Bearer TOKEN`.")


@api.exception_handler(ExpiredToken)
def _expired_token(request: HttpRequest, error: ExpiredToken) -> HttpResponse:
    return _ask_for_token(request, str(error))


def _ask_for_token(request: HttpRequest, why: str) -> HttpResponse:
    response = _refuse(request, 401, f"{why} `pat token` and the account page make new ones.")
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(PermissionDenied)
def _not_allowed(request: HttpRequest, error: PermissionDenied) -> HttpResponse:
    return _refuse(request, 403, str(error))


@api.exception_handler(Http404)
def _not_found(request: HttpRequest, error: Http404) -> HttpResponse:
    return _refuse(request, 404, f"There is nothing at {request.path}.")


@api.exception_handler(SandboxError)
def _no_sandbox(request: HttpRequest, error: SandboxError) -> HttpResponse:
    return _refuse(request, 503, str(error))
