"""This module reads a search for runs. Any word that the list shows of a run finds it."""

import re

from django.db.models import F, Q

from teams.models import Arm
from teams.spec.members import Harness

_NUMBER = r"[0-9]{1,18}"  # which Postgres can hold
_TERM = re.compile(
    rf"""
    (?P<teams>[0-9]{{1,4}}) \s*[×x]\s* (?P<size>[0-9]{{1,5}}) (?=[\s,]|$)
    | (?P<sign>run\s*\#?|\#)? \s* (?P<id>{_NUMBER}) (?=[\s,]|$)
    | [^\s,]+
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LABELS = ("·", "study:")  # which come along when a row is copied


def numbers(words: str) -> list[int]:
    """Return the numbers in the search that may be a run's."""
    return [int(term["id"]) for term in _TERM.finditer(words) if term["id"]]


def condition(words: str, with_notes: Q) -> Q:
    """A run must fit every term, but only one of those such as "#3", as it has one number."""
    each, named = Q(), Q()
    for term in _TERM.finditer(words):
        fits = Q(*(_has(word, with_notes) for word in term[0].split() if word not in _LABELS))
        if term["teams"]:
            teams = int(term["teams"]) * F("repeats")
            fits |= _has_arm(Q(team_count=teams, team_size=int(term["size"])))
        if term["id"]:
            fits |= Q(pk=int(term["id"]))
        if term["sign"]:
            named |= fits
        else:
            each &= fits
    return each & named


def _has(word: str, with_notes: Q) -> Q:
    in_arms = _has_arm(
        Q(name__icontains=word)
        | Q(schedule__kind=word.lower())
        | Q(kinds__model_config__name__icontains=word)
        | Q(kinds__saved_model__label__icontains=word)
        | Q(kinds__harness__in=[each for each in Harness if word.lower() in f"({each.label})"])
    )
    in_problem = Q(problem__slug__icontains=word) | Q(problem__title__icontains=word)
    in_names = Q(name__icontains=word) | Q(study__icontains=word) | Q(owner__username__iexact=word)
    in_state = Q(status=word.lower()) | (Q(archived=True) if word.lower() == "archived" else Q())
    return (Q(notes__icontains=word) & with_notes) | in_names | in_problem | in_state | in_arms


def _has_arm(fitting: Q) -> Q:
    return Q(pk__in=Arm.objects.filter(fitting).values("experiment"))
