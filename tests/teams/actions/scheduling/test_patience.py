"""A team ends once its arm's patience has passed with no gain, and for no other cause."""

import pytest
from django.db.models import F

from inputs.faults import InputError
from teams.actions import accounts
from teams.actions.lifecycle import endings, extending, pausing, recovery, starting
from teams.actions.scheduling import clocks, patience
from teams.actions.scoring import evaluating, rulings, submissions
from teams.models import Agent, AgentStop, Evaluation
from teams.queries import results
from teams.queries.privacy import Clearance
from teams.runtime.worker import reconcile
from teams.spec.schema import Extension
from tests.support.experiments import write_problem
from tests.support.playing import end_all, fresh, hand_in, score_next
from verifiers.verdict import Judgement, Verdict


@pytest.fixture
def begin(start, claim):
    def begin(team_size=1, teams=1, **settings):
        """Give a run whose patience is 1,000 seconds, and then the leases of its agents."""
        arm = {"team_size": team_size, "teams": teams, "patience": 1_000}
        run = start(arm, **{"time_limit": 9_000} | settings)
        return run, *claim(run)

    return begin


def after(run, seconds):
    """Move the running clocks on, and give each team's stop reason."""
    run.teams.exclude(ticked_at=None).update(elapsed=F("elapsed") + seconds)
    patience.enforce(run.pk)
    return list(run.teams.order_by("pk").values_list("stop_reason", flat=True))


@pytest.mark.parametrize(("direction", "better"), [("maximize", 6), ("minimize", 4)])
def test_only_a_better_score_renews_a_teams_patience(begin, worker, tmp_path, direction, better):
    run, *held = begin(teams=4, problem=write_problem(tmp_path / "p", direction))
    for lease in held:
        hand_in(lease, "first")
        score_next(worker, 5)
    after(run, 600)
    for lease, score in zip(held, (better, 5, 10 - better, None), strict=True):
        hand_in(lease, "second")
        verdict = Judgement(Verdict.VALID, score) if score else Judgement(Verdict.INVALID)
        evaluating.record_verdict(evaluating.claim(worker.pk), verdict)
    assert after(run, 380) == [""] * 4
    assert after(run, 40) == ["", "no_gain", "no_gain", "no_gain"]
    assert after(run, 600) == ["no_gain"] * 4


def test_a_members_own_best_is_no_gain_for_its_team(begin, worker):
    run, first, second = begin(team_size=2)
    hand_in(first, 5)
    score_next(worker, 5)
    after(run, 600)
    hand_in(second, 4)
    score_next(worker, 4)
    assert after(run, 420) == ["no_gain"]


def test_a_team_with_no_score_counts_from_its_own_start(begin, claim):
    run, first = begin(teams=2, max_running_agents=1)
    assert after(run, 1_000) == ["no_gain", ""]
    end_all([first], AgentStop.NO_GAIN)
    reconcile.reconcile()
    claim(run)
    assert after(run, 980) == ["no_gain", ""]
    assert after(run, 40) == ["no_gain", "no_gain"]


def test_a_gain_counts_from_its_verdict_however_late_that_is(begin, worker):
    run, lease = begin()
    submissions.hand_in_start(lease, {})
    assert after(run, 3_000) == [""]
    late = Judgement(Verdict.VALID, 5, seconds=3_000)
    evaluating.record_verdict(evaluating.claim(worker.pk), late)
    assert after(run, 980) == [""]
    assert after(run, 40) == ["no_gain"]


def test_hand_ins_after_the_patience_do_not_keep_a_busy_team_going(begin, worker):
    run, first, second = begin(team_size=2)
    after(run, 990)
    hand_in(first, "in time")
    assert after(run, 20) == [""]
    hand_in(second, "too late")
    evaluating.record_verdict(evaluating.claim(worker.pk), Judgement(Verdict.INVALID))
    assert after(run, 0) == ["no_gain"]


@pytest.mark.parametrize("team_size", [1, 3])
def test_a_long_wait_for_the_scorer_is_given_back(begin, worker, team_size):
    run, *held = begin(team_size)
    after(run, 400)
    for lease in held:
        hand_in(lease, lease.agent.name)
    after(run, 3_000)
    for _ in held:
        assert after(run, 0) == [""]
        evaluating.record_verdict(evaluating.claim(worker.pk), Judgement(Verdict.INVALID))
    assert after(run, 570) == [""]
    assert after(run, 60) == ["no_gain"]


def test_a_pause_uses_no_patience(begin):
    run, lease = begin()
    pausing.pause(run)
    clocks.tick([lease.agent.team_id])
    assert after(run, 5_000) == [""]
    pausing.resume(run)
    clocks.tick([lease.agent.team_id])
    assert after(run, 1_000) == ["no_gain"]


def test_the_best_that_a_disqualification_leaves_counts_as_a_gain(begin, worker):
    run, lease = begin()
    cheat = hand_in(lease, 99)
    score_next(worker, 99)
    after(run, 900)
    hand_in(lease, 5)
    score_next(worker, 5)
    rulings.disqualify(cheat, accounts.local_owner(), "It cheats.")
    assert after(run, 980) == [""]
    assert after(run, 40) == ["no_gain"]


def test_a_team_at_its_time_limit_has_not_run_out_of_patience(begin):
    run, _ = begin(time_limit=1_000)
    assert after(run, 1_000) == [""]


def test_an_ended_team_is_confirmed_and_its_run_completes(begin, worker, tmp_path):
    problem = write_problem(tmp_path / "p", settings="confirm.repeats = 1")
    run, held, dropped = begin(team_size=2, problem=problem)
    hand_in(held, 5)
    score_next(worker, 5)
    after(run, 1_010)
    recovery.take_back_agents(Agent.objects.filter(pk=dropped.agent.pk))
    starting.exchange_teams(leaving=[held.agent.team_id], starting=[])
    end_all([held], AgentStop.NO_GAIN)
    assert Evaluation.objects.get(progress="queued").phase == "confirm"
    score_next(worker, 4)
    endings.wind_up(run.pk)

    result = results.result(run.pk, Clearance.PUBLIC)
    [team] = result.arms[0].teams
    assert (result.status, result.stop_reason) == ("finished", "completed")
    assert result.detail == "Teams ended for lack of gain: 1 of 1."
    assert (team.status, team.stop_reason, team.confirmed_score) == ("finished", "no_gain", 4)
    assert [agent.stop_reason for agent in team.agents] == ["no_gain", "no_gain"]
    with pytest.raises(InputError, match="Every team was ended for good"):
        extending.extend(run, Extension(time=60))


def test_an_extension_revives_only_the_teams_that_patience_did_not_end(begin, worker, claim):
    run, out_of_steps, stalled, *gaining = begin(team_size=2, teams=2, max_steps=5)
    endings.end_agent(out_of_steps, AgentStop.MAX_STEPS, "The test ended it.")
    after(run, 600)
    hand_in(gaining[0], 5)
    score_next(worker, 5)
    assert after(run, 600) == ["no_gain", ""]
    end_all([stalled], AgentStop.NO_GAIN)
    end_all(gaining, AgentStop.MAX_STEPS)
    teams = results.result(run.pk, Clearance.PUBLIC).arms[0].teams
    assert [team.stop_reason for team in teams] == ["no_gain", "max_steps"]

    extending.extend(run, Extension(steps=5, time=1_000))
    claim(run)
    assert fresh(out_of_steps.agent).status == "finished"
    assert after(run, 380) == ["no_gain", ""]
    assert after(run, 40) == ["no_gain", "no_gain"]


def test_a_patience_that_no_team_could_meet_is_refused(begin, tmp_path):
    blind = write_problem(tmp_path / "p", settings='scoring = "deadline"')
    for settings in ({"problem": blind}, {"submission_interval": 1_000}):
        with pytest.raises(InputError) as refusal:
            begin(**settings)
        assert [fault.field for fault in refusal.value.faults] == ["arms[0].patience"]
