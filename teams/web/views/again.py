"""The launch page's address may name an earlier run, from which its form is filled in."""

from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from teams.models import Experiment
from teams.web.forms import again as forms
from teams.web.forms.earlier import Earlier
from teams.web.forms.fields import typed
from teams.web.forms.launch import Draft
from teams.web.window import number


def earlier(request: HttpRequest) -> Earlier | None:
    again = number(request, "again")
    return Earlier(get_object_or_404(Experiment, pk=again)) if again else None


def filled(request: HttpRequest, earlier: Earlier) -> Draft:
    if "whole" in request.GET:
        return forms.whole_study(earlier)
    if teams := number(request, "teams"):
        arm = get_object_or_404(earlier.experiment.arms, index=number(request, "arm"))
        return forms.scaled(earlier, arm, teams, typed(request.GET))
    draft = forms.draft(earlier)
    if start := number(request, "start"):
        draft.settings.update(start_from=str(start), seed="", target_score="", finish_by="")
    return draft
