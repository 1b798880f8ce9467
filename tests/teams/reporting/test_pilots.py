import random

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from inputs.faults import InputError
from teams.analysis.schedules import Curve
from teams.models import Agent, Experiment, ProblemVersion, Submission
from teams.reporting import pilots
from tests.support.pilots import pilot, steady
from tests.support.records import LOST, MODEL, UNSTARTED, arm, experiment, interrupt

pytestmark = pytest.mark.django_db

HALVING = {"kind": "halving", "at": [0.5], "keep": 0.5}
OTHER_MODEL = MODEL | {"name": "other"}


def read(*runs, **options):
    return pilots.of_runs(runs, **options).read()


def ends(found):
    return sorted(team.curve.scores[-1] for team in found.teams)


def refusal(*runs, **options):
    with pytest.raises(InputError) as raised:
        pilots.of_runs(runs, **options).backtest(4)
    return str(raised.value)


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
@pytest.mark.parametrize(("limits", "limit"), [({}, 3_600), ({"max_steps": 10}, 10)])
def test_the_query_gives_the_curves_of_all_hand_ins_from_their_gains_alone(
    direction, sign, limits, limit
):
    draw = random.Random(0)
    curves = [
        [(draw.randint(0, 10) / 10, draw.choice([None, *range(-4, 5)])) for _ in range(made)]
        for made in range(25)
    ]
    run = pilot(curves, direction=direction, floor=-9 * sign, **limits)
    found = read(run)
    expected = [
        Curve.of((share * limit, sign * score) for share, score in curve if score is not None)
        for curve in curves
    ]
    assert [team.curve for team in found.teams] == expected
    assert (found.limit, found.in_steps, found.floor) == (limit, bool(limits), -9 * sign)
    teams = run.teams.values_list("pk", flat=True)
    rows = pilots._gains(teams, found.direction, "step_number" if limits else "at")
    assert len(rows) == sum(len(curve.scores) for curve in expected)


def test_confirmed_scores_and_disqualified_hand_ins_play_no_part():
    run = experiment(arm(1, [(5, 50), (7, 70), (9, 90)]))
    Submission.objects.filter(score=9).update(verdict="disqualified", score=None)
    assert [team.curve.scores for team in read(run).teams] == [(5,), (7,), ()]


def test_teams_that_had_less_than_their_limit_are_left_out_and_counted():
    run = experiment(arm(1, [1, 2, 3, 4, LOST, UNSTARTED]), arm(1, [8, 9], schedule=HALVING))
    run.teams.filter(best_score=3).update(elapsed=3_400)  # near enough for a report
    Agent.objects.filter(best_score=3).update(stop_reason="max_cost")
    run.teams.filter(best_score=4).update(status="running", ended_at=None)
    found = read(run)
    assert ends(found) == [1, 2]
    said = " ".join(found.notes)
    for words in ("1 lost", "1 not started", "1 cut short", "1 still at work", "2 under a sched"):
        assert words in said


def test_a_team_whose_time_ran_out_before_its_steps_is_left_out():
    run = experiment(arm(1, [1, 2, 3], steps=10), max_steps=10)
    Agent.objects.filter(best_score=3).update(step_count=4)
    found = read(run)
    assert ends(found) == [1, 2]
    assert "1 out of time before the step limit" in found.notes[-1]


def test_an_arm_is_left_out_whole_where_scores_ended_some_of_its_teams():
    patient = experiment(arm(1, [1, 2, 3], patience=600))
    assert len(read(patient).teams) == 3
    patient.teams.filter(best_score=1).update(stop_reason="no_gain", elapsed=900)
    assert "3 where scores decided" in refusal(patient)

    raced = experiment(arm(1, [1, 2, 3]), target_score=3, stop_reason="target_score")
    raced.teams.filter(best_score=3).update(elapsed=1_800)
    Agent.objects.filter(team__experiment=raced, best_score=3).update(stop_reason="target_score")
    assert "3 where scores decided" in refusal(raced)


def test_a_stopped_run_and_a_small_one_are_refused_with_what_was_left_out():
    assert "3 cut short" in refusal(interrupt(experiment(arm(1, [1, 2, 3])), at=600))
    small = refusal(experiment(arm(1, [1, LOST])))
    assert "too small" in small
    assert "1 lost" in small


def test_a_problem_that_is_scored_only_at_its_deadline_is_refused():
    run = pilot(steady(8))
    ProblemVersion.objects.update(scoring="deadline")
    assert "number is scored only at its deadline" in refusal(run)


def test_like_arms_pool_across_runs_and_sizes_and_the_newest_is_launched():
    first = experiment(arm(1, [1, 2]), arm(1, [3], name="twin"), arm(3, [4], stamps=False))
    second = experiment(arm(1, [5, 6], teams=1, repeats=2), seed=2)
    pooled = pilots.of_runs([first, second])
    sizes = {team.curve.scores[-1]: team.size for team in pooled.read().teams}
    assert sizes == {1: 1, 2: 1, 3: 1, 4: 3, 5: 1, 6: 1}
    assert (pooled.arm_of(1).experiment, pooled.arm_of(3).experiment) == (second, first)


def test_search_is_labelled_and_a_repeated_seed_counts_once():
    found = read(*(experiment(arm(1, [1, 2], harness="search")) for _ in range(2)))
    assert ends(found) == [1, 2]
    assert "search (no language model)" in found.notes[0]
    assert "2 repeating the seed" in found.notes[1]


@pytest.mark.parametrize(
    "unlike",
    [
        arm(3, [9], name="odd", model=OTHER_MODEL),
        arm(3, [9], name="odd", time_limit=60),
        arm(3, [9], name="odd", cpus=2),
        arm(2, [9], name="odd", topology="orchestrated"),
        arm(2, [9], name="odd", stamps=False),
    ],
)
def test_unlike_arms_need_a_choice(unlike):
    run = experiment(arm(1, [1, 2]), arm(2, [3, 4]), unlike)
    assert "“solo”, “teams of 2”; " in refusal(run)
    assert ends(read(run, arms=["solo", "teams of 2"])) == [1, 2, 3, 4]
    assert ends(read(run, arms=["odd"])) == [9]
    assert '"even" is not among the arms' in refusal(run, arms=["even"])


def test_runs_on_unlike_problems_are_refused_unless_only_their_versions_may_differ():
    first, later = experiment(arm(1, [1])), experiment(arm(1, [2]), version="2")
    assert "one version of one problem" in refusal(first, later)
    assert ends(read(first, later, pool_unlike=True)) == [1, 2]
    assert "number, other" in refusal(first, experiment(arm(1, [3]), problem="other"))


def test_more_runs_and_teams_take_no_more_queries():
    def queries():
        runs = list(Experiment.objects.all())
        read(*runs)  # which unpacks the problem, once
        with CaptureQueriesContext(connection) as made:
            read(*runs)
        return len(made)

    pilot(steady(2))
    few = queries()
    for _ in range(3):
        pilot(steady(8))
    assert queries() == few
