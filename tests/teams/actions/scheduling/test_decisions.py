"""A schedule holds teams at its marks, and decides once, by the search scores until the mark."""

import random
from datetime import timedelta

import pytest
from django.db.models import F
from django.db.models.functions import Now

from inputs.faults import InputError
from sandbox.files import File
from teams.actions import accounts
from teams.actions.ledger import steps
from teams.actions.lifecycle import control, deleting, endings, extending, leases, pausing
from teams.actions.messages import assignments
from teams.actions.scheduling import admission, clocks, decisions
from teams.actions.scoring import evaluating, rulings, submissions
from teams.analysis.schedules import Curve, cut
from teams.models import Activity, AgentStop, Decision, Evaluation, ExperimentStop, Team, Worker
from teams.queries import results
from teams.queries.privacy import Clearance
from teams.queries.problems import unpacked
from teams.queries.seeds import derive_seed
from teams.reporting import sources
from teams.runtime import prompts
from teams.runtime.workspaces.software import Software
from teams.spec.schema import Extension
from tests.support.consistency import Record, play_to_the_end
from tests.support.experiments import write_problem
from tests.support.playing import active_teams, end_all, fresh, hand_back_leavers, score_next
from verifiers.verdict import Judgement, Verdict

HALVING = {"kind": "halving", "at": [0.25, 0.5], "keep": 0.5}
FORK = HALVING | {"kind": "fork"}
RESTART = {"kind": "restart", "patience": 0.25}


@pytest.fixture
def begin(start, claim):
    def begin(schedule, teams, team_size=1, arm=(), **settings):
        """Give a run of 4,000 seconds, and then the leases of its agents."""
        arm = {"team_size": team_size, "teams": teams, "schedule": schedule, **dict(arm)}
        run = start(arm, **{"time_limit": 4_000} | settings)
        return run, *claim(run)

    return begin


def hand_in(lease, score, step=None, note=""):
    step = step or lease.agent.submissions.count() + 1
    return submissions.hand_in(lease, step, 0, {"answer.txt": File(str(score).encode())}, note)


@pytest.fixture
def scored(worker):
    def scored(lease, score, step=None, note=""):
        made = hand_in(lease, score, step, note)
        score_next(worker, score)
        return made

    return scored


def after(run, seconds=0):
    """Move the running clocks on and decide. Give a letter for each team: Retired, Waits, Goes."""
    teams = run.teams.order_by("pk")
    teams.exclude(ticked_at=None).update(elapsed=F("elapsed") + seconds)
    clocks.tick(teams.values_list("pk", flat=True))
    decisions.make_due(run.pk)
    clocks.tick(teams.values_list("pk", flat=True))
    return "".join("R" if t.stop_reason else "W" if t.waiting_since else "G" for t in teams)


def reach_step(lease, number):
    steps.record_reply(lease, number, steps.Reply())
    leases.report_activity(lease, Activity.AT_MARK)


def end_and_confirm(held, reason):
    end_all(held, reason)
    while Evaluation.objects.filter(progress="queued").exists():
        score_next(Worker.objects.get(), 0)
    endings.wind_up(held[0].agent.team.experiment_id)


def see_off_the_retired(run, held):
    retired = set(run.teams.filter(stop_reason="retired").values_list("pk", flat=True))
    leaving = [each for each in held if each.agent.team_id in retired]
    end_and_confirm(leaving, AgentStop.RETIRED)
    admission.admit()


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_the_best_share_goes_on_at_each_mark(begin, scored, tmp_path, direction, sign):
    run, *held = begin(HALVING, 5, problem=write_problem(tmp_path / "p", direction))
    for lease, score in zip(held[:4], (3, 9, 5, 7), strict=True):
        scored(lease, sign * score)
    assert after(run, 900) == "GGGGG"
    assert after(run, 100) == "RGGGR"
    scored(held[2], sign * 8)
    assert after(run, 1_000) == "RGGRR"
    assert after(run, 1_900) == "RGGRR"
    first, second = results.result(run.pk, Clearance.PUBLIC).arms[0].decisions
    assert (first.mark, first.position, second.mark, second.position) == (1, 1_000, 2, 2_000)
    assert [(each.score, each.kept) for each in first.evidence] == [
        *((sign * score, True) for score in (9, 7, 5)),
        (sign * 3, False),
        (None, False),
    ]


def test_the_earlier_hand_in_wins_a_tie_whichever_was_scored_first(begin, worker):
    run, late, early = begin(HALVING, 2)
    Team.objects.filter(pk=late.agent.team_id).update(elapsed=500)
    for lease in (late, early):
        hand_in(lease, 5)
        score_next(worker, 5)
    assert after(run, 1_000) == "RG"


def test_a_decision_waits_for_what_was_handed_in_by_the_mark_and_for_no_more(begin, scored, worker):
    run, slow, quick = begin(HALVING, 2)
    scored(quick, 5)
    hand_in(slow, 6)
    assert after(run, 1_000) == "WW"
    assert after(run, 5_000) == "WW"
    assert all(1_000 <= team.elapsed < 1_100 and not team.ticked_at for team in run.teams.all())
    awaited = evaluating.claim(worker.pk)
    scored(quick, 99)
    hand_in(quick, 100)
    evaluating.record_verdict(awaited, Judgement(Verdict.VALID, 6))
    assert after(run) == "GR"
    play_to_the_end(worker)
    result = results.result(run.pk, Clearance.PUBLIC)
    assert (result.status, result.best.score) == ("finished", 99), "a retired team can win"
    assert [team.stop_reason for team in result.arms[0].teams] == ["stuck", "retired"]


def test_a_team_that_ended_before_the_mark_is_neither_awaited_nor_ranked(begin, scored):
    run, *held = begin(HALVING, 3)
    for lease, score in zip(held, (9, 1, 2), strict=True):
        scored(lease, score)
    end_all(held[:1], AgentStop.STUCK)
    assert after(run, 1_000) == "GRG"


def test_repeats_are_decided_apart(begin, scored):
    run, *held = begin(HALVING, 2, arm={"repeats": 2})
    for lease, score in zip(held, (1, 2, 8, 7), strict=True):
        scored(lease, score)
    hand_in(held[3], 9)
    assert after(run, 1_000) == "RGWW"
    teams = results.result(run.pk, Clearance.PUBLIC).arms[0].teams
    assert [(team.repeat, team.parent) for team in teams] == [(n, None) for n in (1, 1, 2, 2)]


@pytest.mark.parametrize("limit", ["slots", "max_running_agents"])
def test_teams_at_a_mark_make_room_for_those_they_are_ranked_with(begin, scored, claim, limit):
    Worker.objects.update(slots=2 if limit == "slots" else 100)
    run, *held = begin(HALVING, 4, **({} if limit == "slots" else {limit: 2}))
    scored(held[1], 9)
    assert after(run, 1_000) == "WWGG"

    def next_wave():
        admission.admit()
        hand_back_leavers()
        admission.admit()
        admission.admit()
        return claim(run)

    held = next_wave()
    assert active_teams(run) == ["solo, halving #3", "solo, halving #4"]
    scored(held[0], 5)
    assert after(run, 1_000) == "RGGR"
    see_off_the_retired(run, held)
    next_wave()
    assert active_teams(run) == ["solo, halving #2", "solo, halving #3"]
    assert 1_000 <= run.teams.get(number=2).elapsed < 1_100
    Record().check()


def test_a_team_at_a_mark_keeps_its_slots_from_another_run_only_for_a_while(begin, start):
    Worker.objects.update(slots=2)
    run, first, _ = begin(HALVING, 2)
    start((1, 1))
    Team.objects.filter(pk=first.agent.team_id).update(elapsed=1_000)
    assert after(run) == "WG"
    admission.admit()
    assert len(active_teams(run)) == 2
    run.teams.exclude(waiting_since=None).update(waiting_since=Now() - 2 * admission.LONG_WAIT)
    admission.admit()
    assert active_teams(run) == ["solo, halving #2"]


def test_by_steps_a_team_has_reached_the_mark_once_every_member_has(begin, scored):
    run, *held = begin(HALVING, 2, team_size=2, max_steps=8)
    scored(held[0], 5, step=2)
    scored(held[3], 6, step=2)
    for lease in held[:3]:
        reach_step(lease, 2)
    assert after(run, 3_000) == "WG"
    reach_step(held[3], 2)
    assert after(run) == "RG"
    assert after(run) == "RG", "agents that have yet to hear of the decision are at no mark"
    assert run.teams.get(number=2).mark_step == 4


def test_by_steps_an_orchestrated_team_waits_once_nobody_can_do_more(begin):
    arm = {"topology": "orchestrated"}
    run, lead, member, other_lead, other = begin(HALVING, 2, team_size=2, arm=arm, max_steps=8)
    assignments.begin_idling(member)
    assignments.assign(lead, "1.1.0", 1, "Try.")
    reach_step(lead, 2)
    assert after(run) == "GG", "its member has a task"
    assignments.report(member, "2.1.0", "Done.")
    assert after(run) == "WG"

    assignments.assign(other_lead, "3.1.0", 1, "Try.")
    assignments.assign(other_lead, "3.1.1", 1, "Try again.")
    assignments.report(other, "4.1.0", "Done.")
    assignments.begin_idling(other_lead)
    reach_step(other, 2)
    assert after(run) == "WG", "its lead has a report to read"
    assignments.collect(other_lead, "3.2.0")
    assert after(run) == "WG"
    assignments.begin_idling(other_lead)
    assert after(run) == "GR"


def test_a_decision_is_made_once_through_a_pause_a_cap_and_an_extension(begin, scored, claim):
    run, *held = begin(HALVING, 4, max_cost=100)
    for score, lease in enumerate(held):
        scored(lease, score)
    pausing.pause(run)
    after(run)
    assert after(run, 5_000) == "GGGG"
    pausing.resume(run)
    after(run)
    control.decide_end(run.pk, ExperimentStop.MAX_COST)
    assert after(run, 1_000) == "WWWW", "a run that is ending decides nothing"
    end_and_confirm(held, AgentStop.MAX_COST)
    extending.extend(run, Extension(cost=5, time=4_000))
    assert after(run) == "RRGG"
    endings.wind_up(run.pk)
    admission.admit()
    claim(run)
    assert after(run, 900) == "RRGG"
    assert after(run, 100) == "RRRG", "an extension moves no mark"
    assert list(Decision.objects.values_list("mark", flat=True)) == [1, 2]
    with pytest.raises(InputError, match="which has a schedule"):
        extending.extend(run, Extension(teams=1))
    Record().check()


def test_forks_start_from_the_kept_teams_best_with_what_is_left(begin, scored, claim, worker):
    run, *held = begin(FORK, 5, max_steps=20)
    scored(held[1], 4, note="Tried {{ a }}\nsquare")
    best = scored(held[1], 9, note="Made it round")
    scored(held[1], 2, note="Made it flat")
    second = scored(held[3], 7)
    scored(held[4], 1, note="Another team's secret")
    for lease in held:
        reach_step(lease, 5)
    assert after(run, 100) == "RGRGGGG"
    forks = list(run.teams.filter(lane__isnull=False).order_by("number"))
    assert [(t.number, t.lane, t.parent_id, t.origin) for t in forks] == [
        (6, 1, best.team_id, best),
        (7, 3, second.team_id, second),
    ]
    assert (forks[0].max_steps, forks[0].mark_step, forks[0].start_digest) == (15, 5, best.blob_id)
    assert 3_800 < forks[0].time_limit <= 3_900
    scored(held[1], 11, step=6, note="After the fork")
    prompt = prompts.opening(forks[0].agents.get(), unpacked(run.problem), Software())
    assert "at most 15 replies" in prompt
    assert "- 4.0: Tried {{ a }} square\n- 9.0: Made it round\n" in prompt
    assert prompt.endswith("- 2.0: Made it flat")
    assert "secret" not in prompt

    see_off_the_retired(run, held)
    for lease, start in zip(new := claim(run), (9, 7), strict=True):
        submissions.hand_in_start(lease, {"answer.txt": File(str(start).encode())})
        score_next(worker, start)
        reach_step(lease, 5)
    for lease in (held[1], held[3], held[4]):
        reach_step(lease, 10)
    assert after(run) == "RGRGRGRGG", "a fork that has gained nothing ranks behind its parent"
    assert run.teams.get(number=8).steps_before == 10
    assert len({derive_seed(lease.agent, "move") for lease in (*held, *new)}) == 7
    play_to_the_end(worker)
    deleting.delete(run)
    assert not Team.objects.exists()


def test_forks_start_fresh_if_no_team_has_a_score(begin):
    run, *_ = begin(FORK, 2)
    assert after(run, 1_000) == "GRG"
    fork = run.teams.get(number=3)
    assert (fork.parent, fork.start_digest) == (None, None)
    assert fork.mark_time + fork.seconds_before == pytest.approx(2_000)


def test_restart_replaces_a_team_that_gains_nothing_until_the_limit(begin, scored, claim):
    run, stalled, gaining = begin(RESTART, 2)
    for lease in (stalled, gaining):
        scored(lease, 5)
    after(run, 800)
    scored(stalled, 5)
    scored(gaining, 6)
    assert after(run, 300) == "RGG"
    [decision] = Decision.objects.all()
    replacement = run.teams.get(number=3)
    assert (decision.team_id, decision.mark) == (stalled.agent.team_id, None)
    assert decision.standings[0].replaced_by == replacement.pk
    assert (replacement.parent, replacement.lane, replacement.mark_time) == (None, 1, 1_000)
    assert 2_800 < replacement.time_limit <= 2_900
    see_off_the_retired(run, [stalled])
    claim(run)
    Team.objects.filter(pk=replacement.pk).update(seconds_before=3_000)
    end_and_confirm([gaining], AgentStop.STUCK)
    assert after(run, 1_000) == "RGG", "at its limit it ends, and is not replaced"


def test_restart_waits_for_a_verdict_that_may_be_a_gain(begin, scored, worker):
    run, lease = begin(RESTART, 1, max_steps=20)
    scored(lease, 5, step=1)
    hand_in(lease, 6, step=6)
    reach_step(lease, 6)
    assert after(run) == "W"
    score_next(worker, 6)
    assert after(run) == "G"
    assert not Decision.objects.exists()
    reach_step(lease, 11)
    assert after(run) == "RG"
    assert run.teams.get(number=2).max_steps == 9


@pytest.mark.parametrize("seed", range(3))
def test_a_run_retires_the_teams_that_the_rule_names_on_its_record(begin, worker, seed):
    rng = random.Random(seed)
    run, *held = begin(HALVING | {"keep": 0.4}, 7, max_steps=8)
    for mark in (2, 4):
        going = [lease for lease in held if not fresh(lease.agent.team).stop_reason]
        for lease in going:
            for step in rng.sample([mark - 1, mark], rng.randint(0, 2)):
                hand_in(lease, 0, step)
            reach_step(lease, mark)
        while Evaluation.objects.filter(progress="queued").exists():
            assert "W" in after(run)
            score_next(worker, rng.randint(1, 3))
        after(run)
        teams = [fresh(lease.agent.team) for lease in going]
        curves = [Curve.of(t.submissions.values_list("step_number", "score")) for t in teams]
        _, retired = cut(*zip(*(curve.best_by(mark) for curve in curves), strict=True), 0.4)
        assert sorted(retired) == [index for index, t in enumerate(teams) if t.stop_reason]


@pytest.mark.parametrize(
    ("arm", "field", "cause"),
    [
        ({"schedule": HALVING | {"at": [0.5, 0.25]}}, "schedule.at", "0.25 follows 0.5"),
        ({"schedule": HALVING | {"at": [25, 50]}}, "schedule.at", "between 0 and 1"),
        ({"schedule": HALVING | {"at": [0.5, 1]}}, "schedule.at", "between 0 and 1"),
        ({"schedule": HALVING | {"keep": 1}}, "schedule.keep", "keeps every team"),
        ({"schedule": HALVING | {"keep": 0}}, "schedule.keep", "keeps no team"),
        ({"schedule": HALVING | {"keep": 0.9}}, "schedule.keep", "0.9 of 4, rounded up, is 4"),
        ({"schedule": HALVING, "teams": 1}, "teams", "at least 2"),
        ({"schedule": HALVING, "max_steps": 3}, "schedule.at", "0.25 is less than a step"),
        ({"schedule": HALVING | {"at": [0.5, 0.6]}, "max_steps": 4}, "schedule.at", "same step"),
        ({"schedule": {"kind": "fork", "keep": 0.5}}, "schedule.at", "is required"),
        ({"schedule": RESTART | {"keep": 0.5}}, "schedule.keep", "must be left out"),
        ({"schedule": RESTART | {"patience": 20}}, "schedule.patience", "share of the limit"),
        ({"schedule": RESTART, "patience": "1m"}, "patience", "of its own"),
    ],
)
def test_a_schedule_that_makes_no_sense_is_refused(start, arm, field, cause):
    with pytest.raises(InputError) as refusal:
        start({"team_size": 1, "teams": 4} | arm)
    [fault] = refusal.value.faults
    assert fault.field == f"arms[0].{field}"
    assert cause in fault.message


def test_a_problem_that_is_scored_at_its_deadline_takes_no_schedule(begin, tmp_path):
    with pytest.raises(InputError, match="scored only at its deadline"):
        begin(RESTART, 1, problem=write_problem(tmp_path / "p", settings='scoring = "deadline"'))


@pytest.mark.parametrize(
    ("trick", "ruled_first", "covered"),
    [(9, False, [True, True]), (2, False, [False, True]), (2, True, [False, False])],
    ids=["in its files", "in its note", "left out of its note"],
)
def test_a_ruling_on_descendants_follows_a_trick_into_a_fork(
    begin, scored, claim, worker, trick, ruled_first, covered
):
    run, parent, other = begin(FORK, 2)
    scored(parent, 5)
    cheat = fresh(scored(parent, trick))

    def rule():
        rulings.disqualify_with_descendants(cheat, accounts.local_owner(), "It cheats.")

    if ruled_first:
        rule()
    after(run, 1_000)
    see_off_the_retired(run, [other])
    [fork] = claim(run)
    start = submissions.hand_in_start(fork, fork.agent.team.origin.blob.files())
    score_next(worker, max(trick, 5))
    if not ruled_first:
        rule()
    later = scored(fork, 20)
    assert [fresh(each).verdict == "disqualified" for each in (start, later)] == covered
    assert sources.origin(fresh(start)).team == parent.agent.team
    Record().check()


def test_arms_that_differ_only_in_their_schedules_are_named_by_them(start):
    schedules = (None, HALVING, HALVING | {"at": [0.1]}, RESTART)
    run = start(*({"team_size": 1, "teams": 2, "schedule": each} for each in schedules))
    assert [arm.name for arm in run.arms.all()] == [
        "solo",
        "solo, halving at 25% and 50%, keeping 50%",
        "solo, halving at 10%, keeping 50%",
        "solo, restart",
    ]


def test_restart_spares_an_orchestrated_team_whose_lead_steps_faster_than_it_gains(begin, scored):
    arm = {"topology": "orchestrated"}
    run, lead, member = begin(RESTART, 1, team_size=2, arm=arm, max_steps=20)
    for number in range(1, 6):
        steps.record_reply(lead, 2 * number, steps.Reply())
        scored(member, number, step=number)
    assert run.teams.get().mark_step == 15
    run.teams.update(mark_step=10, waiting_since=Now())
    assert after(run) == "G"
    assert run.teams.get().mark_step == 15


def test_a_retired_teams_clock_stays_stopped_while_its_agents_leave(begin):
    run, *_ = begin(FORK, 2)
    assert after(run, 1_000) == "GRG"
    after(run, 500)
    retired, fork = run.teams.filter(number__gt=1).order_by("number")
    assert retired.elapsed + fork.time_limit == pytest.approx(4_000)


def test_an_extension_brings_back_no_team_that_missed_a_decision(begin, monkeypatch):
    run, late, *held = begin(FORK, 3, max_steps=8)
    end_and_confirm([late], AgentStop.TIME_LIMIT)
    for lease in held:
        reach_step(lease, 2)
    assert after(run) == "GGRG"
    end_and_confirm(held[:1], AgentStop.TIME_LIMIT)
    monkeypatch.setattr(extending, "MAX_AGENTS", 3)  # which a replacement may pass
    extending.extend(run, Extension(time=60))
    assert [fresh(lease.agent).stop_reason for lease in (late, held[0])] == ["time_limit", ""]


def test_a_slow_reply_takes_a_clock_no_further_than_its_mark(begin):
    run, slow, _ = begin(FORK, 2)
    team = Team.objects.filter(pk=slow.agent.team_id)
    team.update(elapsed=900, ticked_at=None, stalled_at=Now() - timedelta(seconds=1_500))
    slow.fence(answered_at=Now())
    assert after(run) == "WG"
    assert 1_000 <= team.get().elapsed < 1_100


def test_many_retired_teams_are_ended_a_few_at_a_time(begin, monkeypatch):
    monkeypatch.setattr(endings, "TEAMS_AT_ONCE", 2)
    run, _ = begin(HALVING, 6, max_running_agents=1)
    run.teams.update(waiting_since=Now(), ticked_at=None)
    decisions.make_due(run.pk)
    for ended in (2, 3):
        endings.wind_up(run.pk)
        assert run.teams.filter(status__in=Team.ENDED).count() == ended
