import random
import re
from html import unescape

import pytest

from teams.models import Experiment
from teams.planning.sizing import Budget
from teams.spec.schedule import ScheduleKind
from teams.web.forms import budgets, schedules

HALVING = {
    "arms[0].schedule.kind": "halving",
    "arms[0].schedule.at": "25%, 50%",
    "arms[0].schedule.keep": "50%",
}


def beside(response, field):
    about = re.search(rf'id="about-{re.escape(field)}">(.*?)</div>', response.text, re.DOTALL)
    return unescape(about[1])


@pytest.fixture
def opened(browser, form_values):
    return form_values(browser.get("/launch"))


@pytest.mark.parametrize(
    "text",
    [
        *("0.25, 0.5", "0.25,0.5", ".25 .5", "[0.25, 0.5]", "1/4,1/2"),
        *("25% 50%", "25%, 50%", "25%,50%", "25 % and 50 %", "25%; 0.5,"),
    ],
)
def test_marks_are_read_as_people_type_them(text):
    read = schedules.table({"schedule.kind": "fork", "schedule.at": text, "schedule.keep": "0.5"})
    assert read == ({"kind": "fork", "at": [0.25, 0.5], "keep": 0.5}, [])


def test_any_stored_schedule_is_written_so_that_it_reads_back_the_same():
    draw = random.Random(0)
    for _ in range(300):
        shares = [round(draw.uniform(0.1, 0.9), draw.randint(1, 17)) for _ in range(3)]
        stored = {"kind": "halving", "at": [shares[0] / 1e9, shares[1]], "keep": shares[2]}
        assert schedules.table(schedules.fields(stored)) == (stored, [])


def test_a_schedule_and_repeats_are_stored_and_offered_again(browser, form_values, opened):
    browser.post("/launch", opened | HALVING | {"arms[0].repeats": "3"})
    first = Experiment.objects.get()
    halved, plain = first.arms.all()
    assert (halved.schedule_spec.label, halved.team_count) == (
        "halving at 25% and 50%, keeping 50%",
        18,
    )
    assert (plain.schedule, plain.repeats) == (None, 1)
    again = browser.get(f"/launch?again={first.pk}")
    assert form_values(again).items() >= (HALVING | {"arms[1].repeats": ""}).items()
    assert again.text.count('class="schedule" open') == 1
    browser.post("/launch", form_values(again))
    assert Experiment.objects.exclude(pk=first.pk).get().spec == first.spec


@pytest.mark.parametrize(
    ("kind", "label"), [("restart", "restart after 20% with no gain"), ("", None)]
)
def test_fields_that_the_kind_does_not_take_do_not_count(browser, opened, kind, label):
    left = {"arms[0].schedule.at": "soon", "arms[0].schedule.patience": "20%"}
    browser.post("/launch", opened | HALVING | left | {"arms[0].schedule.kind": kind})
    stored = Experiment.objects.get().arms.first().schedule_spec
    assert (stored and stored.label) == label


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("schedule.at", "25, 50", "write 25%"),
        ("schedule.at", "0,25 0,5", '"0,25" could be one number or two'),
        ("schedule.at", "3h", 'such as 25% or 0.25, not "3h"'),
        ("schedule.at", "50% 25%", "rising order"),
        ("schedule.at", "150%", "between 0 and 1"),
        ("schedule.at", "", "required"),
        ("schedule.keep", "3", "3 is no share"),
        ("schedule.keep", "100%", "keeps every team"),
        ("schedule.keep", "95%", "0.95 of 6, rounded up, is 6"),
        ("teams", "1", "at least 2"),
        ("repeats", "0", "at least 1"),
    ],
)
def test_a_fault_shows_beside_its_field_and_all_that_was_typed_is_kept(
    browser, form_values, opened, name, text, words
):
    sent = opened | HALVING | {"arms[0].schedule.patience": "hidden", f"arms[0].{name}": text}
    response = browser.post("/launch", sent)
    assert words in beside(response, f"arms[0].{name}")
    assert form_values(response) == sent
    assert not Experiment.objects.exists()


def test_unreadable_marks_do_not_hide_other_faults(browser, opened):
    response = browser.post("/launch", opened | HALVING | {"arms[0].schedule.at": "x", "seed": "y"})
    assert "share" in beside(response, "arms[0].schedule.at")
    assert "whole number" in beside(response, "seed")


def test_the_estimate_shows_agent_hours_and_what_the_schedule_does(browser, opened):
    sent = opened | HALVING | {"time_limit": "12h", "arms[0].teams": "12"}
    text = browser.post("/launch/estimate", sent).text
    assert "12 → 6 → 3 teams at 3h and 6h" in text
    assert "144 agent-hours" in text
    assert "“solo, halving” has too few repeats to tell" in text
    assert "talking" not in text, "its teams are no pool of solos"
    assert "needs about 10 teams in “teams of 3”" in text
    enough = browser.post(
        "/launch/estimate", sent | {"arms[0].repeats": "5", "arms[1].teams": "10"}
    )
    assert not re.search("too few|needs about", enough.text)


def test_the_outlook_says_if_two_schedules_spend_unlike(browser, opened):
    restart = {"arms[1].schedule.kind": "restart", "arms[1].schedule.patience": "20%"}
    sent = opened | HALVING | restart | {"arms[0].teams": "12"}
    assert "within 5%" not in browser.post("/launch/estimate", sent).text
    assert "within 5%" in browser.post("/launch/estimate", sent | {"arms[1].teams": "3"}).text


def test_repeats_with_no_schedule_count_as_more_teams_in_the_outlook(browser, opened):
    text = browser.post("/launch/estimate", opened | {"arms[0].repeats": "3"}).text
    assert "2 teams of 3 against 18 solos" in text


@pytest.mark.parametrize("teams", ["", "1", "many"])
def test_a_budget_sets_the_teams_whatever_they_were(browser, form_values, opened, teams):
    sent = opened | HALVING | {"time_limit": "12h", "arms[0].teams": teams, "arms[0].budget": "74h"}
    response = browser.post("/launch", sent | {"edit": "fit:0"})
    assert form_values(response) == sent | {"arms[0].teams": "12"}
    assert "Set to 12 teams, for about 72 agent-hours in all." in response.text
    assert not Experiment.objects.exists()
    browser.post("/launch", form_values(response))
    assert Experiment.objects.get().arms.first().team_count == 12


@pytest.mark.parametrize(
    ("text", "amount", "in_dollars"),
    [
        ("$1,200.50", 1_200.5, True),
        ("$1,000", 1_000, True),
        ("200 USD", 200, True),
        ("20,000 agent-hours", 20_000, False),
        ("1h30m", 1.5, False),
    ],
)
def test_a_budget_is_read_as_people_type_it(text, amount, in_dollars):
    assert budgets.read(text) == Budget(amount, in_dollars)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"arms[1].budget": ""}, "Is needed to fit the teams"),
        ({"arms[1].budget": "120"}, "write 120h for agent-hours, or $120 for dollars"),
        ({"arms[1].budget": "$1,5"}, 'not "$1,5"'),
        ({"arms[1].budget": "0h"}, "more than 0"),
        ({"arms[1].budget": "$5"}, "this arm costs nothing"),
        ({"arms[1].budget": "1m"}, "one team takes about 0.075 agent-hours"),
        ({"arms[1].budget": "1h", "time_limit": ""}, "“Time per agent”: is required"),
    ],
)
def test_a_budget_that_sets_no_teams_says_why(browser, form_values, opened, changes, words):
    response = browser.post("/launch", opened | changes | {"edit": "fit:1"})
    assert response.status_code == 200, "or the page would not show it"
    assert words in beside(response, "arms[1].budget")
    assert form_values(response) == opened | changes


@pytest.mark.parametrize("kind", [ScheduleKind.HALVING, ScheduleKind.RESTART])
def test_a_half_typed_schedule_breaks_neither_the_estimate_nor_sizing(browser, opened, kind):
    whole = {"arms[0].schedule.kind": kind, "arms[0].schedule.patience": "20%"}
    sent = opened | HALVING | whole | {"arms[0].budget": "1h", "edit": "fit:0"}
    key = "patience" if kind is ScheduleKind.RESTART else "keep"
    for field in ("time_limit", "max_steps", "arms[0].schedule.at", f"arms[0].schedule.{key}"):
        for text in ("1", "0.00000000001", "0.99999999999", "1/0"):
            for address in ("/launch/estimate", "/launch"):
                assert browser.post(address, sent | {field: text}).status_code == 200, (field, text)
