from dataclasses import asdict

from django.contrib import messages
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from inputs.faults import InputError
from llm.providers import PROVIDERS
from teams.actions.saved_models import faults_beside_spec, remove_model, save_model
from teams.models import SavedModel
from teams.planning import preflight
from teams.queries.saved_models import listed_models
from teams.web.forms import saved_model as forms
from teams.web.forms.fields import Form, typed
from teams.web.forms.implied_prices import implied_prices


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    models = listed_models()
    return render(request, "models.html", {"models": models})


@require_http_methods(["GET", "HEAD", "POST"])
@sensitive_post_parameters("key")
def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    model = None if pk is None else _listed(pk)
    if request.method != "POST":
        return _form(request, pk, Form(forms.values_of(model) if model else {}))
    values = typed(request.POST, without=["key", "forget_key"])
    key = request.POST.get("key", "").strip() or ("" if "forget_key" in request.POST else None)
    try:
        spec = forms.spec_of(values)
    except InputError as error:
        label = values.get("label") or values.get("name", "")
        more = faults_beside_spec(label, forms.address_of(values), key, model)
        # A label that is left empty is the model's name, whose fault is told already.
        named = values.get("label") or all(fault.field != "name" for fault in error.faults)
        more = [fault for fault in more if named or fault.field != "label"]
        return _form(request, pk, Form(values, error.faults + more))
    try:
        saved = save_model(values.get("label") or spec.name, spec, key, model=model)
    except InputError as error:
        return _form(request, pk, Form(values, error.faults))
    messages.success(request, f"Saved “{saved.label}”. Test makes a few real calls to it.")
    return redirect("models")


@require_POST
def prices(request: HttpRequest) -> JsonResponse:
    return JsonResponse(asdict(implied_prices(typed(request.POST))))


@require_POST
def test(request: HttpRequest, pk: int) -> HttpResponse:
    model = _listed(pk)
    connection.close()
    context = {"model": model, "probe": preflight.try_model(model)}
    return render(request, "parts/probe.html", context)


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    model = _listed(pk)
    try:
        remove_model(model)
    except InputError as error:
        messages.error(request, f"{error}. Stop that run, or wait for it.")
    else:
        messages.success(request, f"Removed “{model.label}” and its key.")
    return redirect("models")


def _listed(pk: int) -> SavedModel:
    return get_object_or_404(listed_models(), pk=pk)


def _form(request: HttpRequest, pk: int | None, form: Form) -> HttpResponse:
    context = {
        "model": None if pk is None else _listed(pk),  # as stored: a refused save changes its copy
        "fields": form.fields(forms.FIELDS),
        "faults": form.faults,
        "implied": implied_prices(form.values),
        "providers": PROVIDERS.values(),
        "provider": PROVIDERS.get(form.values.get("provider", "")),
        **forms.CHOICES,
    }
    return render(request, "model.html", context, status=422 if form.faults else 200)
