"""Which teams count. No failure may improve an arm, also in what the first release stored."""

import pytest

from inputs.faults import InputError
from teams.models import Agent, Team
from teams.models.agents import LEAD_ENDED
from tests.support.records import (
    CRASH,
    LOST,
    OUTAGE,
    arm,
    confirm,
    err,
    experiment,
    interrupt,
    members,
    submit,
)
from tests.support.reports import arms, methods, report, warnings
from verifiers.blame import BLAMES_PROBLEM

pytestmark = pytest.mark.django_db

SEARCH = {"harness": "search"}


def test_a_team_on_whose_file_the_scorer_crashed_counts_at_the_floor():
    run = experiment(arm(1, [90, 91, 92, *[None] * 4]), arm(1, [72, 73, 74] * 2, name="steady"))
    for number in range(4, 8):
        err(members(run, team=number)[0], CRASH)
    crashing = arms(run)[0]
    assert (crashing.mean, crashing.failures, crashing.lost) == (pytest.approx(39), 4, 0)
    assert report(run).answer.certainty != "clear"
    assert "the scorer crashed on 4 hand-ins" in methods(run)


@pytest.mark.parametrize("error", [OUTAGE, f"{CRASH}\n{BLAMES_PROBLEM}"])
def test_a_team_whose_only_hand_in_met_a_fault_that_was_not_its_own_is_lost(error):
    run = experiment(arm(1, [90, None]))
    err(members(run, team=2)[0], error)
    assert [(each.mean, each.lost) for each in arms(run)] == [(90, 1)]


@pytest.mark.parametrize("crash", [CRASH, f"{CRASH}\n{BLAMES_PROBLEM}"])
def test_a_crash_in_confirmation_counts_as_the_floor_if_another_team_was_confirmed(crash):
    run = experiment(arm(1, [(90, 60), (80, crash), (70, crash)]))
    [solos] = arms(run)
    assert (solos.teams, solos.mean, solos.gaps) == (3, pytest.approx(20), 3)
    assert "3 of 3 teams did clearly worse" in warnings(run)
    assert "2 of 3 teams whose best failed in confirmation" in warnings(run)


def test_one_crash_among_several_confirmations_is_not_dropped_from_their_mean():
    assert arms(experiment(arm(1, [(90, 90, CRASH, 90)])))[0].mean == 60


def test_a_confirmation_that_met_our_fault_is_listed_and_is_no_failure():
    run = experiment(arm(1, [(90, 60), (80, OUTAGE)]))
    assert [(each.teams, each.mean, each.unconfirmed) for each in arms(run)] == [(1, 60, 1)]
    assert "1 with no confirmed score: #2" in methods(run)


def test_a_scorer_that_confirms_nobody_leaves_search_scores_and_says_so():
    run = experiment(arm(1, [(90, CRASH), (80, CRASH)]))
    assert (report(run).problems[0].score, arms(run)[0].mean) == ("search", 85)
    assert "could not be confirmed for 2 of 2 teams" in warnings(run)


def test_a_team_that_lost_some_members_counts_and_is_marked():
    run = experiment(arm(3, [5, 9, LOST]))
    second = members(run, team=2)[1]
    Agent.objects.filter(pk=second.pk).update(stop_reason="error")
    Team.objects.filter(pk=second.team_id).update(status=LOST)
    [teams] = arms(run)
    assert (teams.mean, teams.lost, teams.lost_a_member) == (7, 1, 1)
    assert [dot.lost_members for dot in teams.dots] == [0, 1]
    assert "1 of 2 teams that lost a member" in warnings(run)


@pytest.mark.parametrize("reason", ["stopped", "max_cost", "target_score", "time_limit"])
def test_a_run_that_was_cut_short_does_not_join_one_that_was_not(reason):
    whole, short = experiment(arm(1, [50, 51, 52, 53, 54])), experiment(arm(1, [None] * 5))
    interrupt(short, at=3, reason="stopped")
    Agent.objects.filter(team__experiment=short).update(stop_reason=reason)
    assert [(each.teams, each.mean) for each in arms(whole, short)] == [(5, 52)]
    assert "leaves out 5 teams cut short from outside, after as little as 3s" in warnings(
        whole, short
    )
    assert "5 cut short from outside: #1, #2" in methods(whole, short)
    assert arms(whole, short, cut="3s")[0].teams == 10


def test_a_stopped_run_is_reported_alone_and_with_those_stopped_at_much_the_same_time():
    runs = [interrupt(experiment(arm(1, [score])), at) for score, at in [(4, 2_000), (6, 1_900)]]
    early = interrupt(experiment(arm(1, [0])), at=60)
    assert [each.mean for each in (*arms(early), *arms(*runs), *arms(*runs, early))] == [0, 5, 5]


def test_a_stopped_arm_with_a_longer_limit_counts_if_it_had_as_long_as_the_others():
    whole = experiment(arm(1, [5]))
    for at, counted in ((7_200, 1), (60, 0)):
        longer = interrupt(experiment(arm(2, [6], time_limit="12h")), at)
        assert arms(whole, longer)[1].teams == counted


def test_a_slow_stopped_run_does_not_join_a_quick_one_that_took_all_its_steps():
    whole = experiment(arm(1, [52], steps=4), max_steps=4)
    whole.teams.update(elapsed=2)
    Agent.objects.update(stop_reason="max_steps", ended_at=2)
    short = interrupt(experiment(arm(1, [None], steps=1), max_steps=4), at=3)
    assert arms(whole, short)[0].mean == 52


def test_a_repeated_seed_counts_once_where_it_fixes_every_move():
    def twins(seed, teams=3):
        scores = [1, 2, 3, 4][:teams], [2.5, 3.5, 4.5, 5.5][:teams]
        return experiment(
            *(arm(1, s, name=n, **SEARCH) for s, n in zip(scores, "ab", strict=True)), seed=seed
        )

    runs = [twins(seed=1) for _ in range(7)]
    assert [each.teams for each in arms(*runs)] == [3, 3]
    assert report(*runs).answer.certainty != "clear"
    assert "leaves out 18 teams with the seed of an earlier run" in warnings(*runs)
    assert [each.teams for each in arms(*runs, twins(1, teams=4), twins(2))] == [7, 7]


def test_runs_of_a_model_are_independent_whatever_their_seed():
    assert arms(experiment(arm(1, [1]), seed=1), experiment(arm(1, [3]), seed=1))[0].teams == 2


def test_a_crash_in_confirmation_counts_if_the_scorer_confirmed_in_a_pooled_run():
    runs = experiment(arm(1, [(90, 90)])), experiment(arm(1, [(95, CRASH), (96, CRASH)]))
    assert arms(*runs)[0].mean == pytest.approx(30)
    assert "could not be confirmed" not in warnings(*runs)


def test_a_team_whose_members_ended_for_want_of_their_lead_was_not_cut_short():
    run = experiment(arm(2, [50, None]))
    run.teams.filter(number=2).update(elapsed=9)
    Agent.objects.filter(team__number=2).update(ended_at=9, detail=LEAD_ENDED)
    assert arms(run)[0].mean == 25


def test_members_who_ended_for_want_of_a_lost_lead_were_not_lost_themselves():
    run = experiment(arm(3, [50], topology="orchestrated"))
    Agent.objects.update(stop_reason="error", detail=LEAD_ENDED)
    Agent.objects.filter(number=0).update(detail="The model refused.")
    assert [(each.mean, each.lost, each.lost_a_member) for each in arms(run)] == [(50, 0, 1)]


def test_a_team_that_ended_its_run_by_reaching_the_target_counts_and_no_lead_is_clear():
    def run(pair):
        return experiment(arm(1, [60, 61, 62, 63]), arm(2, [pair, 50]), target_score=100)

    runs = [run(51), run(52), *(interrupt(run(100), 2_400, "target_score") for _ in range(12))]
    assert arms(*runs)[1].teams == 4 + 12
    answer = report(*runs, budget="6").answer
    assert (answer.leader, answer.certainty) == ("teams of 2", "unclear")
    assert "reached the target" in answer.how_sure


def test_search_scores_that_confirmation_refutes_give_no_clear_lead_unless_asked_for():
    solos = [(0.96 + n / 1e4, 0.99) for n in range(8)]
    run = experiment(arm(1, solos), arm(2, [(1, 0.5 + n / 100) for n in range(4)]))
    late = members(run)[0]
    confirm(submit(late, 0.97, at=3_500), 0.99)
    live = experiment(arm(1, [0.96] * 10), arm(2, [1] * 5), status="running")
    for answer in (report(run, cut="55m").answer, report(run, live).answer):
        assert "a search score of 1.00" in answer.sentence
        assert answer.certainty == "unclear"
        assert "confirmed clearly worse" in answer.how_sure
    assert report(run, cut="55m", score="search").answer.certainty == "clear"
    with pytest.raises(InputError, match="last best"):
        report(run, cut="55m", score="confirmed")
