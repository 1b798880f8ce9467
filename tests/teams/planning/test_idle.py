import pytest

from pat_web.cli import run
from teams.actions import accounts
from teams.models import Experiment
from teams.planning import idle, plans
from teams.spec import schema
from tests.support.records import MODEL

SEARCH = {"harness": "search"}
OTHER = MODEL | {"name": "other"}
ACP = {"harness": "acp", "command": "a"}
HALVING = {"kind": "halving", "at": [0.25, 0.5], "keep": 0.5}
DEADLINE = "active-learning"


def found(arm, others=(), **settings):
    data = {"problem": "circle-packing", "time_limit": 600, "model": MODEL} | settings
    spec = schema.parse(data | {"arms": [{"team_size": 2} | arm, *others]})
    warnings = idle.warnings(plans.outline_all(spec, accounts.local_owner()))
    assert all(each.text.startswith(f"{each.field} ") for each in warnings)
    return [each.field for each in warnings]


@pytest.mark.parametrize(
    ("field", "arm", "settings"),
    [
        ("model", SEARCH, {}),
        ("model", {"model": OTHER}, {}),
        ("time_limit", {"time_limit": 60}, {}),
        ("max_steps", {"max_steps": 5}, {"max_steps": 9}),
        ("max_cost", SEARCH, {"model": None, "max_cost": 5}),
        ("toolchain", SEARCH, {"model": None, "toolchain": True}),
        ("max_running_agents", {}, {"max_running_agents": 3}),
        ("target_score", {}, {"problem": DEADLINE, "target_score": 99}),
        ("arms[0].stamps", {"stamps": False}, {"problem": DEADLINE}),
        ("arms[0].patience", {"patience": 600}, {}),
        ("arms[0].schedule.at", {"teams": 2, "schedule": HALVING}, {}),
        ("arms[0].hints", {"hints": ["a", "b"]}, {}),
        ("arms[0].visible_titles", SEARCH | {"visible_titles": 3}, {"model": None}),
        ("arms[0].forum_opens_after", {"forum_opens_after": 600}, {}),
        ("arms[0].post_delay", {"forum_opens_after": 300, "post_delay": 300}, {}),
        ("arms[0].model", {"model": MODEL, "members": [{"model": OTHER}, SEARCH]}, {"model": None}),
        ("arms[0].harness", {"harness": "opencode", "members": [ACP, SEARCH]}, {}),
        ("arms[0].command", {"command": "b", "members": [ACP, SEARCH]}, {}),
    ],
)
def test_a_setting_with_no_effect_is_named(db, field, arm, settings):
    assert found(arm, **settings) == [field]


@pytest.mark.parametrize(
    "arm",
    [
        {"patience": 599, "post_delay": 599, "stamps": False, "visible_titles": 3},
        {"teams": 4, "schedule": HALVING},
        {"teams": 2, "hints": ["a", "b", "c"], "schedule": HALVING | {"kind": "fork"}},
        {"harness": "acp", "command": "b", "members": [{}, SEARCH]},
    ],
)
def test_a_setting_that_does_something_is_not(db, arm):
    assert found(arm) == []


def test_a_default_that_reaches_one_arm_or_one_problem_is_not_named(db):
    own = SEARCH | {"time_limit": 60, "max_steps": 5}
    assert found(own, [{"team_size": 1}], max_steps=9, max_cost=5, toolchain=True) == []
    assert found({"stamps": False}, problem=None, problems=[DEADLINE, "circle-packing"]) == []


def test_the_api_and_the_command_name_it_before_a_launch_and_still_launch(
    db, client, checking_worker, capsys, tmp_path
):
    arms = [{"team_size": 1, "patience": "2h"} | SEARCH]
    data = {"problem": "circle-packing", "time_limit": "1h", "arms": arms}
    said = "arms[0].patience has no effect, as the time limit of 1h comes first."
    token = {"Authorization": f"Bearer {accounts.issue_token(accounts.local_owner())}"}
    for route, runs in (("/api/estimates", 0), ("/api/experiments", 1)):
        answer = client.post(route, data, "application/json", headers=token).json()
        assert (said in answer["warnings"], Experiment.objects.count()) == (True, runs)
    run._launch(schema.parse(data), tmp_path)
    assert capsys.readouterr().err.count(said) == 1
