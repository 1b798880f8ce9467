"""These views keep the launch form's draft, discard it, and find the one to restore."""

import re
import secrets
import time
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from inputs.text import storable_text
from teams.actions import drafts
from teams.actions.drafts import Mark, Page
from teams.models import DraftState, Experiment, LaunchDraft
from teams.web.forms.launch import Draft

# A reload can overtake the page's last save, so the page names that save in this cookie.
ON_ITS_WAY = "pat_draft"
LONGEST_WAIT = 2.0  # seconds


@require_POST
def keep(request: HttpRequest) -> HttpResponse:
    try:
        drafts.keep(page_of(request), Draft.posted(request.POST).values)
    except drafts.TooLarge as error:
        return HttpResponse(str(error), "text/plain", status=422)
    return HttpResponse(status=204)


@require_POST
def discard(request: HttpRequest) -> HttpResponse:
    page = page_of(request)
    _await_last_save(request)
    drafts.discard(page)
    messages.success(request, "The draft was discarded.")
    response = redirect(f"{reverse('launch')}?{_while_it_lasts(page.query) or 'new'}")
    response.delete_cookie(ON_ITS_WAY, path=reverse("launch"))
    return response


def page_of(request: HttpRequest, restored: LaunchDraft | None = None) -> Page:
    """Return the page that sent the form, or else a new page."""
    mark = _mark(request.POST.get("draft", "")) or Mark(secrets.token_hex(6))
    continues = Mark(restored.key, restored.version) if restored else None
    continues = continues or _mark(request.POST.get("continues", ""))
    told_of = request.POST.get("told_of", "")
    return Page(cast(User, request.user), _query(request), mark, continues, told_of)


def to_restore(request: HttpRequest) -> LaunchDraft | None:
    """Return the draft that the address names. The plain address stands for the latest."""
    own = drafts.of(cast(User, request.user))
    _await_last_save(request)
    if "draft" in request.GET:
        return own.filter(key=storable_text(request.GET["draft"])).first()
    return None if request.GET else own.filter(state=DraftState.OPEN).first()


def elsewhere(request: HttpRequest, draft: LaunchDraft) -> str | None:
    """Return the draft's address, if this one would fill the form in from something else."""
    return None if _query(request) == _while_it_lasts(draft.query) else address(draft)


def address(draft: LaunchDraft) -> str:
    return _address(_while_it_lasts(draft.query), draft.key)


def shown(request: HttpRequest, page: Page) -> dict[str, Any]:
    """Return what parts/draft.html needs."""
    draft = drafts.find(page)
    own = drafts.of(page.owner).defer("values", "found_faults")
    others = own.filter(state=DraftState.OPEN).exclude(key=draft.key if draft else "")
    named = others.values_list("query", "key", "saved_at", "values__name", "values__problem")
    opened = request.method != "POST"
    return {
        "page": page,
        "held": draft,
        "address": _address(page.query, draft.key) if draft else "",
        "own_address": _address(page.query, page.mark.key),
        "restored": opened and draft,
        "missing": opened and not draft and "draft" in request.GET,
        "launched": draft and drafts.launched(draft),
        "others": [
            (_address(query, key), str(name or problem or "A study"), saved_at)
            for query, key, saved_at, name, problem in named
        ],
    }


def _await_last_save(request: HttpRequest) -> None:
    if awaited := _mark(request.COOKIES.get(ON_ITS_WAY, "")):
        own = drafts.of(cast(User, request.user))
        arrived = own.filter(key=awaited.key, version__gte=awaited.version)
        deadline = time.monotonic() + LONGEST_WAIT
        while not arrived.exists() and time.monotonic() < deadline:
            _pause()


def _mark(text: str) -> Mark | None:
    found = re.fullmatch(r"([0-9a-f]{12})\.([0-9]{1,15})", text)
    return Mark(found[1], int(found[2])) if found else None


def _query(request: HttpRequest) -> str:
    query = request.GET.copy()
    for name in ("draft", "new"):
        query.pop(name, None)
    return query.urlencode()


def _while_it_lasts(query: str) -> str:
    """A draft outlives the run that it was filled in from."""
    again = QueryDict(query).get("again", "")
    is_id = re.fullmatch("[0-9]{1,15}", again)
    return "" if is_id and not Experiment.objects.filter(pk=again).exists() else query


def _address(query: str, key: str) -> str:
    return f"{reverse('launch')}?{query}{'&' * bool(query)}draft={key}"


def _pause() -> None:
    time.sleep(0.03)
