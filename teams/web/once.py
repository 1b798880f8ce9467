"""A form that is sent twice is carried out once, and both requests get the same answer.

Two requests are the same if they have the same key, address and content. static/sending.js gives a
form a new key whenever its reader has seen what came of the last. Without the script, the key is
the form's CSRF token, which Django writes differently on each page that it renders.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from functools import partial
from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.contrib.messages.storage.base import Message
from django.contrib.messages.storage.cookie import MessageDecoder, MessageEncoder
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect

from teams.actions import receipts
from teams.models import Launch
from teams.web.access import API_PREFIX, View

KEY_FIELDS = ("form_key", "csrfmiddlewaretoken")
IN_PLACE = "Pat-In-Place"  # the header of a form that is sent without leaving its page


def unguarded(view: View, *, button: str = "") -> View:
    """Posts to the view may be repeated freely: all of them, or those that this button sends."""
    vars(view)["unguarded"] = button
    return view


def atomic(view: View) -> View:
    """The view calls `keep_answer` as it commits, so a post that was cut off may be tried anew."""
    vars(view)["atomic"] = True
    return view


def keep_answer(
    request: HttpRequest,
    response: HttpResponse,
    warnings: Iterable[str] = (),
    launch: Launch | None = None,
) -> None:
    """Store what a repeat is answered, from within the transaction that does the form's work."""
    if claim := vars(request).get("claim"):
        said = [Message(messages.WARNING, text) for text in warnings]
        claim.keep(_outcome(response, said), launch)


class Once(MiddlewareMixin):
    """This guards every post of a person who is signed in, unless its view is `unguarded`."""

    async_capable = False  # or each hook would take its own trip to a thread

    def process_view(
        self, request: HttpRequest, view: View, args: Any, kwargs: Any
    ) -> HttpResponse | None:
        """Call the view from here, where a browser that hangs up can't cut off the receipt."""
        key = _key(request) if _guarded(request, view) else None
        if key is None:
            return None
        atomic = getattr(view, "atomic", False)
        try:
            with receipts.claimed(key, atomic=atomic) as claim:
                if claim.outcome is not None:
                    return _answer_again(request, claim.outcome)
                vars(request)["claim"] = claim
                return _carry_out(request, partial(view, request, *args, **kwargs), claim, atomic)
        except receipts.Unfinished:
            return _sent_before(request, HTTPStatus.CONFLICT)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        """A script can't see where a redirect leads, so it is told, and decides whether to go."""
        if IN_PLACE in request.headers and response.status_code == HTTPStatus.FOUND:
            return HttpResponseClientRedirect(response["Location"])
        return response


def _guarded(request: HttpRequest, view: View) -> bool:
    if request.method != "POST" or request.path.startswith(API_PREFIX):
        return False
    button = getattr(view, "unguarded", None)
    exempt = button == "" or button in request.POST
    return request.user.is_authenticated and not exempt


def _key(request: HttpRequest) -> receipts.Key | None:
    given = next(filter(None, map(request.POST.get, KEY_FIELDS)), None)
    if given is None or request.user.pk is None:
        return None
    fields = sorted(each for each in request.POST.lists() if each[0] not in KEY_FIELDS)
    files = []
    for name, uploads in request.FILES.lists():
        for upload in uploads:
            content = hashlib.sha256()
            for chunk in upload.chunks():
                content.update(chunk)
            upload.seek(0)
            files.append([name, upload.name, content.hexdigest()])
    sent = json.dumps([given, request.get_full_path(), fields, files])
    return receipts.Key(request.user.pk, hashlib.sha256(sent.encode()).hexdigest())


def _carry_out(
    request: HttpRequest, view: Callable[[], object], claim: receipts.Claim, atomic: bool
) -> HttpResponse:
    """Keep the view's answer, unless it is a refusal: an error's status, or an error's message."""
    unread = len(_messages(request))  # another tab's, which say nothing of this request
    try:
        response = view()
    except (Http404, PermissionDenied):
        claim.release()
        raise
    except Exception:
        if not atomic:
            claim.keep()  # it may have failed after it wrote, so a repeat must not try again
        raise
    finally:
        said = _messages(request)
        _say(request, said)
    assert isinstance(response, HttpResponse), "a view that streams must be unguarded"
    if response.status_code >= 400 or any(each.level == messages.ERROR for each in said[unread:]):
        claim.release()
    elif claim.outcome is None:
        claim.keep(_outcome(response, said[unread:]))
    return response


def _outcome(response: HttpResponse, said: list[Message]) -> bytes:
    answer = [response.status_code, dict(response.headers), response.text, said]
    return json.dumps(answer, cls=MessageEncoder).encode()


def _answer_again(request: HttpRequest, outcome: bytes) -> HttpResponse:
    if not outcome:
        return _sent_before(request, HTTPStatus.INTERNAL_SERVER_ERROR)
    status, headers, text, said = json.loads(outcome, cls=MessageDecoder)
    unread = [each for each in _messages(request) if each not in said]
    _say(request, [*unread, *said])
    if status == HTTPStatus.FOUND:
        return HttpResponseRedirect(headers["Location"])
    return HttpResponse(text, status=status, headers=headers)


def _messages(request: HttpRequest) -> list[Message]:
    """Return all that await the reader so far. They are lost unless they are said again."""
    return list(messages.get_messages(request))


def _say(request: HttpRequest, said: list[Message]) -> None:
    for each in said:
        messages.add_message(request, each.level, each.message, each.extra_tags or "")


def _sent_before(request: HttpRequest, status: HTTPStatus) -> HttpResponse:
    context = {"unfinished": status == HTTPStatus.CONFLICT}
    return render(request, "sent_before.html", context, status=status)
