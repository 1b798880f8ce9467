import random

import pytest

from inputs.faults import InputError
from llm.model import ModelSpec
from teams.actions import saved_models
from teams.planning.estimates import estimate
from teams.planning.sizing import Budget, fit
from tests.support.judging import write_judged

TOKENS = {"input": 1, "cached_input": 0.5, "output": 10}
HALVING = {"kind": "halving", "at": [0.25, 0.5], "keep": 0.5}
SCHEDULES = [None, HALVING, HALVING | {"kind": "fork"}, {"kind": "restart", "patience": 0.3}]


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("in_dollars", [True, False])
def test_the_size_is_the_largest_whose_estimate_fits(outlined, tmp_path, schedule, in_dollars):
    referee = ModelSpec(name="r", base_url="http://127.0.0.1:9/v1", price=TOKENS)
    saved_models.save_model("referee", referee, "key")
    problems = [write_judged(tmp_path / "essay"), "circle-packing"]
    draw = random.Random(f"{schedule}{in_dollars}")
    arm = {"team_size": draw.randint(1, 3), "repeats": draw.randint(2, 3), "schedule": schedule}

    def of(teams):
        return outlined(arm | {"teams": teams}, problems=problems, price=TOKENS, time_limit="1h")

    def uses(teams):
        found = estimate(*of(teams))
        return found.cost if in_dollars else found.agent_hours

    budget = uses(2) * draw.uniform(1, 8)
    sized = fit(of(2), 0, Budget(budget, in_dollars))
    assert sized.used.amount == pytest.approx(uses(sized.teams))
    assert sized.used.amount <= budget < uses(sized.teams + 1)
    assert not sized.at_limit


def test_a_budget_that_is_met_exactly_fits(outlined):
    assert fit(outlined({}, time_limit="6m"), 0, Budget(0.3, in_dollars=False)).teams == 3


@pytest.mark.parametrize(
    ("schedule", "teams"), [(None, 3_000), ({"kind": "restart", "patience": 0.1}, 1_633)]
)
def test_a_vast_budget_stops_at_the_limit_on_agents(outlined, schedule, teams):
    outlines = outlined({"teams": 1_000}, {"team_size": 3, "schedule": schedule})
    sized = fit(outlines, 1, Budget(1e8, in_dollars=False))
    assert (sized.teams, sized.at_limit) == (teams, True)


@pytest.mark.parametrize(
    ("arm", "price", "words"),
    [
        ({"repeats": 2}, None, r"one team in each of 2 repeats takes about \$24.00"),
        ({"teams": 9, "schedule": HALVING | {"keep": 0.8}}, None, r"at least 5 teams.* \$51.00"),
        ({}, {}, "in agent-hours, such as 100h, as m has no prices"),
        ({"harness": "external"}, None, "external agent is unknown"),
        ({"harness": "search"}, None, "costs nothing"),
    ],
)
def test_it_says_why_no_size_fits(outlined, arm, price, words):
    with pytest.raises(InputError, match=words):
        fit(outlined(arm, price=price, problem="circle-packing"), 0, Budget(20, in_dollars=True))
