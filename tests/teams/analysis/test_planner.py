from collections import Counter

import numpy as np
import pytest

from teams.analysis.planner import advise
from teams.analysis.pools import Axis
from teams.analysis.power import Planned, detectable_chance, outlook


def test_the_best_size_is_recommended_and_extrapolation_is_labelled(compare):
    advice = advise(compare({1: range(40), 5: [60, 62, 64, 66]}), 40)
    assert [(o.team_size, o.teams, o.extrapolated) for o in advice.options] == [
        (1, 40, False),
        (5, 8, True),
    ]
    assert advice.recommended.team_size == 5
    assert advice.recommended.chance_best > 0.9
    assert "extrapolated from 4 teams of 5" in advice.sentence


def test_no_choice_is_beyond_its_pilot_or_a_launch(compare):
    advice = advise(compare({1: range(6), 500: [60, 62, 64]}), 50_000)
    assert [(o.teams, o.agents) for o in advice.options] == [(60, 60), (20, 10_000)]
    assert "buys 100 teams of 500, but one run has at most 10,000 agents" in advice.sentence
    assert any("they spend 60 agents on" in warning.text for warning in advice.warnings)


def test_a_size_with_no_data_or_over_the_budget_is_never_offered(compare):
    pilot = compare({1: [1, 2], 2: [], 10: [99, 98]}, dollars={1: 1, 2: 2, 10: 30})
    assert [option.team_size for option in advise(pilot, 20, Axis.DOLLARS).options] == [1]
    assert advise(pilot, 0.5, Axis.DOLLARS).recommended is None


def test_sizes_that_a_pilot_cannot_tell_apart_share_the_chance(compare):
    solos = np.random.default_rng(1).normal(size=12)
    chances = [o.chance_best for o in advise(compare({1: solos, 2: solos[:6] + 0.4}), 4).options]
    assert sum(chances) == pytest.approx(1)
    assert min(chances) > 0.1


def test_the_outlook_promises_a_schedule_nothing_that_the_report_will_not_give():
    halving = Planned({"a": 1}, 5, "halving", agent_hours=10, scheduled=True)
    assert outlook([halving]) == ["To learn whether the schedule helps, add an arm without one."]
    large = Planned({"a": 3}, 5, "large", agent_hours=15)
    assert "“large” spends more than a repeat" in " ".join(outlook([halving, large]))


def test_the_outlook_says_when_a_plan_can_show_nothing():
    def says(*arms):
        return outlook([Planned(Counter(members), teams) for members, teams in arms])[0]

    assert "whatever the scores" in says(("a", 6), ("aaa", 2))
    assert "will likely show" in says(("a", 100), ("a" * 10, 10))
    assert "no solos" in says(("aa", 5), ("a" * 10, 1))
    for team in ("bb", "abbb"):
        assert "solos of each model and harness" in says(("a", 100), (team, 10))
    assert "whatever the scores" in says(("a", 100), ("b", 2), ("abbb", 10))
    assert "against 40 solos will likely show" in says(("a", 10), ("b", 30), ("abbb", 10))
    assert detectable_chance(10, 40, 400) < detectable_chance(10, 10, 100) < 1


def test_failures_do_not_make_an_arm_look_better_past_its_pool(compare):
    pilot = compare(
        {1: [0.4, 0.41] * 5 + [None] * 2, 5: [0.38, 0.381]}, direction="minimize", floor=1
    )
    advice = advise(pilot, 100)
    assert (advice.options[0].expected_best, advice.recommended.team_size) == (0.4, 5)


def test_a_floor_that_beats_valid_scores_wins_an_arm_no_advice(compare):
    scores = {1: [50, 42, 47, 55, 38, 60], 2: [45, None, 44]}
    advice = advise(compare(scores, direction="minimize", floor=0), 6)
    assert "run 6 solos, for an expected best of 38.0; lower is better." in advice.sentence
    assert [option.expected_best for option in advice.options] == [38, 44]
    assert "failures count here as the worst valid score" in advice.warnings[0].text
