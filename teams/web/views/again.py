"""The launch page's address may name an earlier run, from which its form is filled in."""

from typing import cast

from django.contrib.auth.models import User
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from teams.models import Experiment
from teams.web.forms import again as forms
from teams.web.forms.earlier import Earlier
from teams.web.forms.fields import typed
from teams.web.window import number


def earlier(request: HttpRequest) -> Earlier | None:
    if again := number(request, "again"):
        return Earlier(get_object_or_404(Experiment, pk=again), cast(User, request.user))
    return None


def filled(request: HttpRequest, earlier: Earlier) -> forms.Filled:
    if "whole" in request.GET:
        return forms.whole_study(earlier)
    if teams := number(request, "teams"):
        arm = get_object_or_404(earlier.experiment.arms, index=number(request, "arm"))
        return forms.planned(earlier, arm, teams, typed(request.GET))
    if start := number(request, "start"):
        return forms.from_its_best(earlier, start)
    return forms.repeat(earlier)
