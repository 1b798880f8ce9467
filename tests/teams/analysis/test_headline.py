"""A reader who sees only the answer's sentence must draw the right conclusion."""

import random
import re

import pytest

from teams.analysis import figures, repeat_tables
from teams.analysis.pools import Attempt, Axis, Comparison, Pool, Repeat, ScheduledPool, Score
from teams.analysis.report import build
from verifiers.config import Direction

SOLOS, TEAMS = [50, 42, 47, 55, 38, 60], [45, None, 44]
CASES = 60


def standing(sentence, arm):
    """Return how well the sentence speaks of the arm, from -2 (clearly behind) to 2."""
    if not (found := re.match("“(.*?)” is (clearly )?ahead of", sentence)):
        return 0
    return (1 if found[1] == arm else -1) * (2 if found[2] else 1)


def drawn(seed):
    """Return small pools by team size, with ties and failures, and a budget, if any."""
    dice = random.Random(seed)
    lead, spread, failing = (
        dice.choice([-9, 0, 4, 30]),
        dice.choice([1, 9]),
        dice.choice([0, 0, 0.3]),
    )

    def pool(size, mean):
        scores = (round(dice.gauss(mean, spread)) for _ in range(size))
        return [None if dice.random() < failing else score for score in scores]

    pools = {1: pool(dice.choice([2, 6, 12]), 100), 2: pool(dice.choice([1, 3, 6]), 100 + lead)}
    return pools, dice.choice([None, None, 4, 40])


def mirrored(pools):
    return {size: [score and -score for score in pool] for size, pool in pools.items()}


@pytest.mark.parametrize("size", [2, 3, 5])
@pytest.mark.parametrize("floor", [70, 100, 1_000])
def test_the_headline_has_the_leader_the_doubt_the_direction_and_the_failure(compare, size, floor):
    report = build([compare({1: SOLOS, size: TEAMS}, direction="minimize", floor=floor)])
    sentence, teams = report.answer.sentence, report.problems[0].arms[1]
    assert sentence.startswith(f"“k1” is ahead of “k{size}”, but that may be chance. At ")
    assert sentence.endswith(
        f"; lower is better. 1 of 3 teams in “k{size}” failed, and counts as the floor, {floor:,}."
    )
    assert teams.break_even is None
    assert teams.payoff.startswith("It is behind the solos, but the data can't tell")
    assert f"no break-even, as a failure in “k{size}” counts as the floor" in teams.payoff


def test_a_floor_that_rewards_failing_puts_no_arm_ahead(compare):
    case = compare({1: SOLOS, 2: TEAMS}, direction="minimize", floor=0)
    [problem] = build([case]).problems
    assert problem.answer.leader is None
    assert "the floor, 0, though that beats some valid scores" in problem.answer.sentence
    assert "depends on the floor" in problem.arms[1].payoff
    assert build([case, case]).answer.leader is None


def test_a_lead_that_does_not_need_such_a_floor_stands(compare):
    pools = {1: range(-1, 39), 2: [None, *range(50, 69)]}
    assert standing(build([compare(pools)]).answer.sentence, "k2") == 2


def test_a_failed_confirmation_is_told_of_only_where_it_counts():
    solos = Pool("solo", 1, [Attempt(score, confirmed=score) for score in (1, 2, 3, 4)])
    pairs = Pool("pairs", 2, [Attempt(5, confirmed=5), Attempt(6, confirmed=0)])
    case = [Comparison("p", Direction.MAXIMIZE, 0, [solos, pairs])]
    assert "1 of 2 teams in “pairs” failed" in build(case).answer.sentence
    assert "failed" not in build(case, score=Score.SEARCH).answer.sentence


def test_a_studys_headline_says_the_same_things(compare):
    lower = compare({1: SOLOS, 2: TEAMS}, direction="minimize", floor=100)
    sentence = build([lower, lower]).answer.sentence
    assert standing(sentence, "k1") == 1
    assert "lower is better. 2 of 6 teams in “k2” failed" in sentence
    assert "its own direction" in build([lower, compare({1: SOLOS, 2: TEAMS})]).answer.sentence


def test_break_even_is_not_extrapolated_from_a_few_teams(compare):
    few, more = (
        build([compare({1: SOLOS, 2: teams})], budget=100).problems[0].arms[1]
        for teams in ([45, 52, 44], [45, 52, 44, 49, 47])
    )
    assert (few.break_even, more.break_even > 0) == (None, True)
    assert (
        more.payoff == "Too few teams ran to tell whether it pays. Its break-even is extrapolated."
    )


def test_no_line_runs_past_the_data_and_a_failure_has_no_model(compare):
    pools = {1: SOLOS, 2: TEAMS, 3: [41, 43], 4: [40, 39, 44]}
    [problem] = build([compare(pools, direction="minimize", floor=100)], budget=12).problems
    lines = figures.expected_best(problem, Axis.AGENTS)["data"][:-1]
    dashed = {line["name"]: max(line["x"]) for line in lines if "dash" in line["line"]}
    assert dashed == {"k1": 6, "k3": 6, "k4": 12}
    marks = figures.by_size(problem.by_size, problem.direction, problem.score)["data"]
    assert {trace["mode"] for trace in marks} == {"markers"}


def scheduled(results, floor=100):
    def team(score):
        return Attempt(score, {Axis.AGENT_HOURS: 1})

    repeats = [Repeat(str(number), [team(score)]) for number, score in enumerate(results)]
    arm, solos = (
        ScheduledPool("halving", "halving", 1, repeats),
        Pool("solo", 1, [*map(team, SOLOS)]),
    )
    report = build([Comparison("p", Direction.MINIMIZE, floor, [solos], scheduled=[arm])])
    return report.answer, report.problems[0].schedules[0]


@pytest.mark.parametrize(
    ("results", "summary"),
    [
        ([40], "Its one repeat reached 40."),
        ([None], "Its one repeat failed, and counts as the floor, 100."),
        ([None, None], "Each of its 2 repeats failed"),
        ([40, None], "The mean of 2 repeats is 70, with 1 failure at the floor."),
    ],
)
def test_few_or_failed_repeats_are_not_passed_off_as_a_mean(results, summary):
    assert repeat_tables.summary(scheduled(results)[1]).startswith(summary)


def test_a_schedules_answer_and_its_difference_say_what_their_signs_mean():
    answer, arm = scheduled([45, None, 44, 46, 43])
    assert standing(answer.sentence, "halving") == -1
    assert "lower is better. 1 of 5 repeats in “halving” failed" in answer.sentence
    assert re.search(r"from [\d.]+ worse to [\d.]+ better", answer.how_sure)
    assert str(repeat_tables.matches(arm).rows[0][1]) == "-6.93 (worse)"
    assert scheduled([55, None], floor=0)[0].leader is None


def test_mirrored_scores_get_the_same_verdict_in_words(compare):
    for seed in range(CASES):
        pools, budget = drawn(seed)
        floor = 100 if seed % 4 == 0 else 10
        up, down = (
            build([case], budget=budget).problems[0]
            for case in (
                compare(pools, floor=floor),
                compare(mirrored(pools), floor=-floor, direction="minimize"),
            )
        )
        turned = re.sub(r"-(?=\d)", "", down.answer.sentence).replace("lower is", "higher is")
        assert (turned, down.answer.how_sure) == (up.answer.sentence, up.answer.how_sure), seed
        assert down.arms[1].payoff == up.arms[1].payoff, seed
        assert "higher" not in down.answer.sentence


@pytest.mark.parametrize("floor", [10, 100, 200])
def test_failing_never_makes_the_words_more_favourable(compare, floor):
    """A floor among the scores may leave no verdict. It must never bring a lead."""
    least = -2 if floor == 10 else 0
    for seed in range(CASES):
        pools, budget = drawn(seed)
        size = 1 + seed % 2
        worse = pools | {size: [None, *pools[size][1:]]}
        before, after = (
            standing(build([compare(each, floor=floor)], budget=budget).answer.sentence, f"k{size}")
            for each in (pools, worse)
        )
        assert after <= max(before, least), seed


def test_the_headline_and_the_break_even_never_disagree(compare):
    seen = set()
    for seed in range(3 * CASES):
        pools, budget = drawn(seed)
        [problem] = build([compare(pools, floor=10)], budget=budget).problems
        teams, said = problem.arms[1], standing(problem.answer.sentence, "k2")
        words = teams.payoff
        assert words.startswith("It pays") == (said == 2), seed
        assert words.startswith("It does not pay") == (said == -2), seed
        assert ("ahead of the solos" in words, "behind" in words) == (said > 0, said < 0), seed
        if teams.break_even is not None:
            assert (teams.gain_seen > teams.break_even) == (problem.answer.leader == "k2"), seed
            seen.add(said)
    assert seen == {-2, -1, 0, 1, 2}
