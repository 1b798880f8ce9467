import random
from functools import partial

import pytest

from inputs.faults import InputError
from llm.model import ModelSpec
from pat_web.cli.run import _describe
from teams.actions import saved_models
from teams.actions.lifecycle import extending
from teams.actions.lifecycle.launch import add_teams
from teams.analysis.schedules import halving_cost
from teams.models import Team
from teams.planning import caps
from teams.planning.estimates import added_cost, estimate
from teams.spec.schema import Extension
from tests.support.judging import write_judged

HOUR = 3_600
TOKENS = {"input": 1, "cached_input": 0.5, "output": 10}
HOURLY = {"name": "m", "base_url": "http://127.0.0.1:9/v1", "price": {"per_agent_hour": 1}}
HALVING = {"teams": 12, "schedule": {"kind": "halving", "at": [0.25, 0.5], "keep": 0.5}}
FORK = {"teams": 12, "schedule": HALVING["schedule"] | {"kind": "fork"}}
RESTART = {"teams": 12, "schedule": {"kind": "restart", "patience": 0.25}}


@pytest.fixture
def guess(outlined, worker):
    return lambda *arms, **settings: estimate(*outlined(*arms, **settings))


@pytest.mark.parametrize(
    ("arm", "hours", "most_teams", "line"),
    [
        ({"teams": 12}, 144, 12, None),
        (HALVING, 72, 12, "12 → 6 → 3 teams at 3h and 6h"),
        (FORK, 144, 24, "6 of 12 teams are replaced by forks at 3h and 6h"),
        (RESTART, 144, 48, "up to 48 teams, 12 at a time, each until it gains nothing for 3h"),
    ],
)
def test_an_estimate_counts_what_each_schedule_spends(guess, arm, hours, most_teams, line):
    once, thrice = guess(arm), guess(arm | {"team_size": 2, "repeats": 3})
    assert (once.agent_hours, once.cost, once.seconds) == (hours, hours, 12 * HOUR)
    assert (once.arms[0].most_teams, once.arms[0].schedule) == (most_teams, line)
    assert (thrice.agents, thrice.arms[0].agent_hours, thrice.cost) == (72, 6 * hours, 6 * hours)
    assert thrice.arms[0].schedule == (line and f"{line}, in each of 3 repeats")


def test_a_team_costs_what_a_plain_one_does_in_as_long_with_its_own_context(guess):
    def cost(arm, minutes=12):
        return guess(arm, time_limit=f"{minutes}m", price=TOKENS).cost

    plain = partial(cost, {})
    halved, forked, restarted = map(cost, (HALVING, FORK, RESTART))
    assert halved == pytest.approx(6 * plain(3) + 3 * plain(6) + 3 * plain(12))
    assert halved < 0.9 * 6 * plain(12), "early steps are the cheap ones"
    assert forked == pytest.approx(6 * plain(12) + 12 * plain(3) + 6 * plain(6))
    assert restarted == pytest.approx(12 * plain(12))


def test_marks_are_in_steps_if_there_is_a_step_limit(guess):
    [arm] = guess(HALVING, max_steps=100).arms
    assert (arm.schedule, arm.steps_per_agent) == ("12 → 6 → 3 teams at steps 25 and 50", 50)


def test_it_warns_if_the_time_ends_before_a_mark_in_steps(guess):
    late = guess(HALVING, max_steps=100, time_limit="10m")
    assert late.arms[0].schedule == "12 → 6 teams at step 25"
    assert "10m would end teams before step 50" in late.warnings[0].text
    assert guess(RESTART, max_steps=100, time_limit="10m").warnings == []
    assert guess(RESTART, max_steps=1_000, time_limit="10m").arms[0].most_teams == 12


@pytest.mark.parametrize(
    ("arm", "slots", "hours", "waves"),
    [
        (HALVING, 6, 2 * 3 + 3 + 6, 2),
        (HALVING, 3, 4 * 3 + 2 * 3 + 6, 4),
        (HALVING, 11, 2 * 3 + 3 + 6, 2),
        (FORK, 11, 2 * 3 + 2 * 3 + 2 * 6, 2),
        (RESTART, 6, 2 * 12, 2),
        (HALVING | {"repeats": 2}, 12, 3 + 3 + 3 + 3 + 6, 3),
    ],
)
def test_in_waves_no_team_passes_a_mark_before_its_rivals(guess, arm, slots, hours, waves):
    found = guess(arm, max_running_agents=slots)
    assert (found.seconds / HOUR, found.waves) == (hours, waves)


def test_in_any_waves_the_work_is_the_same_and_fits_the_slots(guess):
    draw = random.Random(0)
    for _ in range(15):
        at = sorted(share / 10 for share in draw.sample(range(1, 10), draw.randint(1, 3)))
        teams, size, repeats = draw.randint(4, 15), draw.randint(1, 3), draw.randint(1, 3)
        keep, slots = draw.choice([0.2, 0.5, 0.7]), draw.randint(3, 30)
        shape = {"teams": teams, "team_size": size, "repeats": repeats}
        halved = shape | {"schedule": {"kind": "halving", "at": at, "keep": keep}}
        found = guess(halved, FORK, {"teams": 2}, max_running_agents=slots)
        hours = 12 * (size * repeats * halving_cost(teams, at, keep) + 12 + 2)
        assert found.agent_hours == pytest.approx(hours) == found.cost
        assert max(hours / slots, 12) <= found.seconds / HOUR + 1e-9 <= hours


def test_the_cap_is_judged_by_the_scheduled_cost(guess, outlined):
    assert guess(HALVING, max_cost=73).warnings == []
    capped = guess(HALVING, max_cost=60)
    assert (capped.seconds / HOUR, capped.agent_hours) == pytest.approx((8, 60), rel=1e-3)
    assert "never start" not in capped.warnings[0].text
    caps.require_cap(outlined(HALVING, time_limit="8h"))
    with pytest.raises(caps.CapNeeded, match=r"\$72.00.* 110 "):
        caps.require_cap(outlined(HALVING))


def test_each_problem_of_a_study_is_halved_by_itself(guess, problem):
    found = guess(HALVING | {"teams": 3}, problems=[problem, "circle-packing"])
    assert (found.agent_hours, found.arms[0].schedule) == (42, "3 → 2 → 1 teams at 3h and 6h")


def test_every_replacement_is_judged_and_confirmed(guess, tmp_path):
    saved_models.save_model("referee", ModelSpec(**HOURLY | {"price": TOKENS}), "key")
    essay = write_judged(tmp_path / "essay", settings="confirm = { repeats = 2 }")
    settings = {"problem": essay, "max_submissions": 1, "time_limit": "10m"}
    one = guess({}, **settings).judge_cost
    costs = [guess(it, **settings).judge_cost / one for it in (HALVING, FORK, RESTART)]
    assert costs == pytest.approx([12, 24 + 12 / 4, 48])
    with pytest.raises(InputError, match="to score 288 times"):
        guess(RESTART | {"repeats": 2}, max_cost=1, **settings)


def test_a_dry_run_shows_the_agent_hours_and_the_schedule(guess):
    lines = _describe(guess(HALVING)).splitlines()
    assert {"Work: about 72 agent-hours", "    Schedule: 12 → 6 → 3 teams at 3h and 6h"} <= {*lines}


def test_an_extension_costs_only_the_teams_that_will_go_on(start):
    run = start(HALVING | {"team_size": 1, "repeats": 2}, model=HOURLY, max_cost=99)
    [arm] = run.arms.all()
    assert added_cost(run, [arm], Extension(time="1h")) == pytest.approx(2 * 3)
    arm.teams.filter(number__lte=10).update(stop_reason="retired")
    for mark, position in enumerate(arm.marks, 1):
        arm.decisions.create(repeat=1, mark=mark, position=position, evidence=[])
    assert added_cost(run, [arm], Extension(time="1h")) == pytest.approx(2 + 3)


def test_added_time_costs_every_team_that_is_short_of_a_mark_in_steps(start):
    run = start(HALVING | {"team_size": 1, "max_steps": 10_000}, model=HOURLY, max_cost=99)
    assert added_cost(run, run.arms.all(), Extension(time="1h")) == pytest.approx(12)


def test_an_extension_of_a_replacement_costs_as_of_a_younger_team(start, guess):
    def plain(seconds):
        return guess({}, time_limit=seconds, price=TOKENS).cost

    model = HOURLY | {"price": TOKENS}
    run = start(RESTART | {"team_size": 1, "teams": 1}, model=model, max_cost=99)
    [arm] = run.arms.all()
    arm.teams.update(stop_reason="retired")
    add_teams(arm, [Team(number=2, lane=1, seconds_before=400)])
    assert added_cost(run, [arm], Extension(time=100)) == pytest.approx(plain(300) - plain(200))


def test_replacements_may_not_make_too_many_agents(outlined, problem):
    hasty = {"teams": 500, "schedule": {"kind": "restart", "patience": 0.01}}
    outlined(hasty)
    with pytest.raises(InputError, match=r"arms\[1\].schedule: .* 50,001 agents.* Raise patience"):
        outlined({}, hasty)
    marks = [share / 20 for share in range(1, 20)]
    with pytest.raises(InputError, match=r"52,500 agents.* limit is 50,000. Raise keep"):
        outlined({"teams": 5_000, "schedule": FORK["schedule"] | {"at": marks}})


def test_a_study_has_a_limit_on_all_its_replacements(outlined, problem, monkeypatch):
    monkeypatch.setattr("teams.planning.schedules.MAX_STUDY_AGENTS_IN_ALL", 95)
    with pytest.raises(InputError, match="bring the study to 96 agents"):
        outlined(RESTART, problems=[problem, "circle-packing"])


def test_an_extension_may_not_leave_room_for_too_many_restarts(start):
    run = start(RESTART | {"team_size": 1}, max_cost=99)
    with pytest.raises(InputError, match=r"time: .* 69,168 agents; the limit is 50,000"):
        extending.extend(run, Extension(time="10d"))
    extending.extend(run, Extension(time="1d"))
