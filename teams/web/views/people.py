"""These views show a person's own account, and the administrators' list of everyone."""

from typing import Any, cast

from django.contrib import auth, messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST

from inputs.faults import Fault, InputError, faults_in
from inputs.schemas import validate
from teams.actions import accounts
from teams.models import Rank
from teams.queries import people, quotas
from teams.web.forms.fields import Form, filled, typed


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
@sensitive_post_parameters()
def account(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    # A link stands in for a forgotten password.
    asks_old = user.has_usable_password() and not request.session.get("by_link")
    context: dict[str, Any] = {"asks_old": asks_old, "rank": people.rank_of(user)}
    token_form = Form({})
    if "token" in request.POST:
        values = typed(request.POST)
        asked = {"name": values["token"], "expires": values.get("expires", "")}
        try:
            terms = validate(accounts.TokenTerms, filled(asked))
            context["token"] = accounts.issue_token(user, terms.name, terms.expires)
        except InputError as error:
            faults = [Fault("token", f.message) if f.field == "name" else f for f in error.faults]
            token_form = Form(values, faults)
    elif "password" in request.POST:
        try:
            if asks_old and not user.check_password(request.POST.get("old", "")):
                weak = faults_in(lambda: accounts.require_strong(user, request.POST["password"]))
                raise InputError([Fault("", "The current password is wrong."), *weak])
            accounts.set_password(user, request.POST["password"])
        except InputError as error:
            context["faults"] = error.faults
        else:
            auth.update_session_auth_hash(request, user)
            request.session.pop("by_link", None)
            messages.success(request, "Your password is set.")
            return redirect("account")
    others = people.tokens().exclude(user=user) if user.is_superuser else people.tokens().none()
    context |= {
        "committed": quotas.committed(user),
        "fields": token_form.fields(("token", "expires")),
        "longest_days": accounts.LONGEST_TOKEN_LIFE.days,
        "tokens": people.tokens(user).reverse(),
        "others_tokens": others.reverse(),
    }
    refused = "faults" in context or token_form.faults
    return render(request, "account.html", context, status=422 if refused else 200)


@require_POST
def revoke(request: HttpRequest, pk: int) -> HttpResponse:
    user = cast(User, request.user)
    if accounts.revoke_token(pk, of=None if user.is_superuser else user):
        messages.success(request, "The token is revoked.")
    else:
        messages.error(request, "You have no such token. It may be revoked already.")
    return redirect("account")


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def page(request: HttpRequest) -> HttpResponse:
    values, faults, invited = typed(request.POST, without=["do"]), [], None
    do, link, edits = request.POST.get("do"), None, _edits(values)
    try:
        if do == "add":
            invited = accounts.add_person(filled(values))
        elif do:
            saved = accounts.edit_person(values.get("name", ""), edits)
            if do != "link" or (edits and not saved.is_active):
                messages.success(request, f"Saved {saved}.")
                if do == "link":
                    messages.warning(request, f"{saved} is locked, and so gets no link.")
                return redirect("people")
            invited = saved
        if invited:
            link = request.build_absolute_uri(accounts.issue_link(invited))
    except InputError as error:
        faults = error.faults
    added = Form(values, faults) if faults and do == "add" else Form({})
    everyone = User.objects.select_related("account").order_by("username")
    context = {
        "people": [(each, people.rank_of(each), quotas.committed(each)) for each in everyone],
        "ranks": Rank.choices,
        "other_ranks": [choice for choice in Rank.choices if choice[0] != Rank.MEMBER],
        "faults": faults,
        "fields": added.fields(("name", "role", "quota")),
        "invited": invited,
        "edited": do == "link" and bool(edits),
        "link": link,
        "link_terms": invited and accounts.link_terms(invited),
    }
    return render(request, "people.html", context, status=422 if faults else 200)


def _edits(values: dict[str, str]) -> dict[str, str | None]:
    """Return what was changed in a person's row, so that an old page undoes nobody's changes."""
    return {
        name: values[name] or None
        for name in ("role", "quota", "active")
        if name in values and values[name] != values.get(f"shown_{name}")
    }
