import json

import pytest

from teams.models import Step
from teams.queries.transcript import exchanges


def shown(name, **arguments):
    return exchanges(Step(calls=[{"id": "", "name": name, "arguments": json.dumps(arguments)}]))[0]


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [("a\nb\nc", "a\nB\nc", " a\n-b\n+B\n c"), ("a", "", "-a"), ("a", "a", "-a\n+a")],
)
def test_an_edit_is_shown_as_a_diff(old, new, change):
    edit = shown("edit_file", path="f.py", old=old, new=new)
    assert [(a.text, a.language) for a in edit.arguments] == [("f.py", ""), (change, "diff")]


def test_a_look_at_a_job_says_what_was_asked():
    asked = [{"wait": None}, {"wait": 60}, {"stop": True}]
    headlines = [shown("job", number=2, **each).headline for each in asked]
    assert headlines == ["2", "2, wait up to 60 s", "2, stop"]
