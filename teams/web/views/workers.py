from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from teams.actions.scheduling import workers
from teams.queries.workload import workload


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    context = vars(workload()) | {"live": True}
    return render(request, "workers.html", context)


@require_POST
def drain(request: HttpRequest, pk: UUID) -> HttpResponse:
    workers.drain(pk)
    messages.success(request, "The worker hands its work on, and then stops.")
    return redirect("workers")
