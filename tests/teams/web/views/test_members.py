"""Mixed teams and seats, in the launch form and on the pages."""

import re
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from llm.model import ModelSpec
from teams.actions import accounts
from teams.actions.saved_models import save_model
from teams.models import Experiment, MemberKind
from teams.spec.members import MAX_KINDS, Harness, MemberSpec
from teams.spec.programs import ProgramSpec
from teams.spec.schedule import ScheduleSpec
from teams.spec.schema import MAX_ARMS, ArmSpec
from teams.web.forms import programs
from teams.web.forms.members import FIELDS, HARNESS_LABELS
from tests.support import records

LARGE = records.MODEL | {"name": "large", "price": {"input": 1_000, "output": 10_000}}
SMALL = records.MODEL | {"name": "small"}
MIXED = [{"model": LARGE}, {"count": 2, "model": SMALL, "harness": "opencode"}]
SEAT = {"harness": "external"}
ROWS = "arms[1].members"


def words(response, element):
    """Return the text from the element with that id up to the next heading."""
    html = re.split(r"<h[23]", response.text.partition(f'id="{element}"')[2], maxsplit=2)
    return unescape(re.sub(r"<[^>]*>", " ", "".join(html[:2])))


def beside(response, field):
    return unescape(re.search(rf'id="about-{re.escape(field)}">(.*?)</div>', response.text)[1])


@pytest.fixture
def press(browser, form_values):
    return lambda values, edit: form_values(browser.post("/launch", values | {"edit": edit}))


@pytest.fixture
def mixed_form(browser, form_values, press):
    """The form with two saved models, and its teams of 3 split into rows."""
    for model in (LARGE, SMALL):
        save_model(model["name"], ModelSpec(**model), "")
    opening = form_values(browser.get("/launch")) | {"preflight": "false", "max_cost": "500"}
    return press(opening, "add-members:1") | {f"{ROWS}[0].model": "large"}


def test_a_strong_lead_over_cheap_members_is_launched_and_offered_again(
    browser, form_values, mixed_form
):
    sent = mixed_form | {"arms[1].topology": "orchestrated"}
    estimate = browser.post("/launch/estimate", sent).text
    assert re.findall(r"<dt>([^<]*)</dt> <dd>\$", estimate) == [
        "large, 2 agents in all",
        "small, 4 agents in all",
    ]
    with_seats = browser.post("/launch/estimate", sent | {f"{ROWS}[1].harness": "external"}).text
    assert re.search(r"About \$[\d.]+ plus an unknown cost", with_seats)
    browser.post("/launch", sent)
    run = Experiment.objects.get()
    team = [(agent.is_lead, agent.kind.model.name) for agent in records.members(run, arm=1)]
    assert team == [(True, "large"), (False, "small"), (False, "small")]
    again = form_values(browser.get(f"/launch?again={run.pk}"))
    assert again == sent | {
        "name": run.name,
        "seed": str(run.seed),
        "toolchain": again["toolchain"],
    }


def test_rows_come_and_go_and_the_teams_size_follows(mixed_form, press):
    def shape(values):
        counts = [value for name, value in values.items() if name.endswith(".count")]
        return counts, values["arms[1].team_size"]

    assert shape(mixed_form) == (["1", "2"], "3")
    three = press(mixed_form | {f"{ROWS}[1].harness": "codex"}, "add-members:1")
    assert shape(three) == (["1", "2", "1"], "4")
    two = press(three, "remove-members:1:0")
    assert (shape(two), two[f"{ROWS}[0].harness"]) == ((["2", "1"], "3"), "codex")
    assert shape(press(two | {f"{ROWS}[0].count": "²"}, "add-members:1")) == (["²", "1", "1"], "3")
    assert shape(press(press(two, "remove-members:1:1"), "remove-members:1:0")) == ([], "2")


@pytest.mark.parametrize(
    ("field", "text", "at", "said"),
    [
        ("[0].count", "2", "", "add up to 4, but “Agents in each” is 3"),
        ("[1].count", "x", "[1].count", "whole number"),
        ("[1].harness", "codex", "[1].harness", "Responses API"),
        ("[0].harness", "external", "[0].model", "brings its own model"),
        ("[1].harness", "acp", "[1].command", "required"),
        ("[1].program.files", "print(1)", "[1].program.files", "JSON at line 1"),
        ("[1].program.npm", "a@1.0.0\nb", "[1].program.npm", "exact version"),
        ("[1].model", "gone", "[1].model", "not a saved model"),
        ("[1].model", "large", "[1]", "is the same as row 1"),
    ],
)
def test_a_rows_fault_shows_where_it_belongs_and_nothing_typed_is_lost(
    browser, form_values, mixed_form, field, text, at, said
):
    sent = mixed_form | {ROWS + field: text}
    response = browser.post("/launch", sent)
    assert said in beside(response, ROWS + at)
    assert (response.status_code, form_values(response)) == (422, sent)


def test_every_key_of_the_schema_has_one_field(browser, mixed_form):
    def keys(table, *without):
        names = [name for name in table.model_fields if name not in without]
        program = [f"program.{name}" for name in ProgramSpec.model_fields if "program" in names]
        return sorted([name for name in names if name != "program"] + program)

    page = browser.post("/launch", mixed_form | {"edit": "none"}).text
    schedule = [f"schedule.{name}" for name in ScheduleSpec.model_fields]
    for prefix, expected in (
        ("arms[0].", sorted([*keys(ArmSpec, "members", "schedule"), *schedule, "budget"])),
        (f"{ROWS}[0].", keys(MemberSpec)),
    ):
        assert sorted(re.findall(rf' name="{re.escape(prefix)}([^"]+)"', page)) == expected


def test_the_largest_form_is_read(browser):
    rows = [f"arms[{arm}].members[{row}]" for arm in range(MAX_ARMS) for row in range(MAX_KINDS)]
    sent = {f"{row}.{name}": "" for row in rows for name in (*FIELDS, *programs.FIELDS)}
    assert "No estimate yet" in browser.post("/launch/estimate", sent).text


def test_the_outlook_sets_a_mixed_team_only_against_solos_of_its_own_kinds(browser, mixed_form):
    sent = mixed_form | {"arms[0].model": "small", "arms[0].teams": "20", "arms[1].teams": "9"}
    assert "solos of each model and harness" in browser.post("/launch/estimate", sent).text
    large = {"name": "large solos", "team_size": "1", "teams": "10", "model": "large"}
    sent |= {f"arms[2].{key}": value for key, value in large.items()}
    assert "against 30 solos will likely show" in browser.post("/launch/estimate", sent).text


def test_a_run_of_seats_needs_no_model(browser, form_values):
    seats = {f"arms[{index}].harness": "external" for index in (0, 1)}
    sent = form_values(browser.get("/launch")) | seats
    assert "Unknown cost" in browser.post("/launch/estimate", sent).text
    browser.post("/launch", sent)
    assert {kind.harness for kind in MemberKind.objects.all()} == {"external"}


def test_a_files_members_and_commands_are_run_again_as_they_were(browser, form_values, store):
    own = {"harness": "acp", "command": ["my agent", "--say", "it's"], "model": SMALL}
    files = {"a/b.py": "print('</textarea> é')\r\n\n"}
    own["program"] = {"pip": ["a", "b==1"], "files": files, "memory": "1GB", "idle_timeout": 90.5}
    mixed = {"team_size": 3, "members": [{"model": LARGE}, own, SEAT], "seat_wait": "1h"}
    arms = [mixed, {"team_size": 1, **own}]
    first = store(arms=arms, preflight=False, max_cost=500)
    address = f"/launch?again={first.pk}"
    browser.post(address, form_values(browser.get(address)))
    assert Experiment.objects.exclude(pk=first.pk).get().spec == first.spec


def test_only_an_administrator_is_offered_acp_or_shown_a_command(browser, store):
    assert set(HARNESS_LABELS) == set(Harness)
    assert 'value="acp"' in browser.get("/launch").text
    run = store(
        arms=[
            {
                "team_size": 1,
                "members": [
                    {"harness": "acp", "command": "a --key=k3y", "program": {"files": {"a": "k3y"}}}
                ],
            }
        ]
    )
    browser.force_login(accounts.save_person(accounts.Person(name="ada", role="member")))
    assert 'value="acp"' not in browser.get("/launch").text
    again = browser.get(f"/launch?again={run.pk}").text
    assert "Only an administrator may launch an ACP agent" in again
    assert "k3y" not in again


def test_pages_name_each_members_model_and_what_each_kind_cost(browser):
    run = records.experiment(records.arm(3, [1], members=MIXED))
    first, second, _ = records.members(run)
    records.post(second, at=1)
    large, small = "large (builtin)", "small (opencode)"
    team = browser.get(f"/teams/{first.team_id}")
    for costs in (words(team, "shares"), words(browser.get(f"/experiments/{run.pk}"), "arms")):
        assert re.search(
            rf"1 × {re.escape(large)} +\$2.00 +2 × {re.escape(small)} +\$0.0040", costs
        )
    listed = team.text.partition('id="members"')[2].partition("</ul>")[0]
    assert re.findall(r"\w+ \(\w+\)", listed) == [large, small, small]
    assert f"1 × {large} + 2 × {small}" in browser.get("/experiments").text
    signed = [
        words(team, "post-1"),
        words(browser.get(f"/teams/{first.team_id}/posts"), "post-1"),
        words(browser.get(f"/experiments/{run.pk}/forums"), "wall"),
        browser.get(f"/agents/{second.pk}").text.replace(run.arms.get().name, ""),
    ]
    for text in signed:
        assert small in text


def test_members_on_one_model_are_told_apart_by_their_settings(browser):
    members = [{"model": SMALL | {"reasoning": effort}} for effort in ("high", "low")]
    run = records.experiment(records.arm(2, [1], name="a", members=members))
    page = browser.get(f"/agents/{records.members(run)[1].pk}").text
    assert "small (builtin, reasoning low)" in page


def test_a_search_for_any_members_model_or_harness_finds_the_run(browser):
    run = records.experiment(records.arm(3, [1], name="a", members=MIXED))
    records.experiment(records.arm(3, [1]))
    for word in ("large", "SMALL", "opencode"):
        assert list(browser.get("/experiments", {"q": word}).context["runs"]) == [run]


def test_a_seats_cost_is_unknown_and_a_total_without_it_says_so(browser):
    seats = records.experiment(records.arm(2, [1], **SEAT))
    seat = records.members(seats)[0]
    for page in ("/experiments", f"/experiments/{seats.pk}", f"/teams/{seat.team_id}"):
        text = browser.get(page).text
        assert "Unknown" in text, page
        assert not re.search(r"\$0\b|\b0 tokens|No language model", text), page
    assert browser.get(f"/agents/{seat.pk}").text.count("<dd>Unknown</dd>") == 3

    mixed = records.experiment(records.arm(2, [1], members=[{"model": LARGE}, SEAT]))
    for page in ("/experiments", f"/experiments/{mixed.pk}", f"/teams/{mixed.teams.get().pk}"):
        assert re.search(r"≥ \$2.00(, | ?<small>)without seats", browser.get(page).text), page


@pytest.mark.heavy
def test_query_counts_do_not_grow_with_runs_arms_kinds_or_agents(browser):
    def counts(size):
        members = [{"count": size, "model": SMALL | {"name": f"m{n}"}} for n in range(size)]
        arms = [
            records.arm(size**2, [1] * size, name=f"a{n}", members=members) for n in range(size)
        ]
        run = records.experiment(*arms)
        for agent in records.members(run):
            records.submit(agent, 2, at=1)
            records.post(agent, at=2)
        team, found = f"/teams/{agent.team_id}", {}
        pages = [
            "/experiments",
            f"/agents/{agent.pk}",
            team,
            f"{team}/posts",
            f"{team}/submissions",
        ]
        for page in [*pages, f"/experiments/{run.pk}", f"/experiments/{run.pk}/forums"]:
            browser.get(page)  # the first visit unpacks the problem
            with CaptureQueriesContext(connection) as queries:
                assert browser.get(page).status_code == 200
            found[re.sub(r"\d", "", page)] = len(queries)
        return found

    assert counts(2) == counts(3)
