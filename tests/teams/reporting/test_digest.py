from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from llm.usage import Usage
from teams.actions import accounts
from teams.actions.scoring import rulings
from teams.models import Agent, Experiment, ProblemVersion, Seat, Submission, Team
from teams.reporting.digest import digest, money, posts
from tests.support.nights import HOUR, at_hour, overnight, pass_time
from tests.support.records import MODEL, QUEUED, arm, members, post, read, step, submit

pytestmark = pytest.mark.django_db

DOLLAR = Usage(input_tokens=1_000_000)


def of_last(hours, run):
    runs = Experiment.objects.select_related("problem").prefetch_related("arms__kinds")
    return digest(runs.get(pk=run.pk), timezone.now() - timedelta(hours=hours))


def idle(team_size, teams, **table):
    return arm(team_size, [None] * teams, steps=0, **table)


def listed(bests):
    return [(each.submission.score, each.submission.agent, each.record) for each in bests.shown]


@pytest.mark.parametrize(("direction", "sign"), [("maximize", 1), ("minimize", -1)])
def test_new_bests_are_the_records_and_then_other_teams_own(direction, sign):
    run = at_hour(10, idle(2, 3), direction=direction)
    (a, b), (c, _), (d, _) = (members(run, team=number) for number in (1, 2, 3))
    for agent, score in ((a, 10), (c, 5), (d, 6)):
        submit(agent, sign * score, at=HOUR)
    pass_time(hours=9)
    # The second team began in a later wave, so its clock is behind.
    for agent, score, at in ((b, 12, 9), (c, 13, 2), (a, 13, 10), (d, 6, 10)):
        submit(agent, sign * score, at=at * HOUR)

    bests = of_last(8, run).bests
    assert (bests.before, bests.records, bests.teams) == (sign * 10, 2, 2)
    assert listed(bests) == [(sign * 13, c, True), (sign * 12, b, True), (sign * 13, a, False)]


def test_a_disqualified_submission_is_neither_a_new_best_nor_the_one_to_beat():
    run = at_hour(10, idle(1, 1))
    [agent] = members(run)
    submit(agent, 5, at=1)
    old = submit(agent, 50, at=2)
    pass_time(hours=9)
    submit(agent, 8, at=3)
    for each in (old, submit(agent, 99, at=4)):
        rulings.disqualify(each, accounts.local_owner(), "It reads the answers.")

    made = of_last(8, run)
    assert (made.bests.before, listed(made.bests)) == (5, [(8, agent, True)])
    assert [entry.kind for entry in made.events] == ["ruled", "ruled"]


def test_a_best_is_new_if_it_was_handed_in_before_the_look_and_scored_after_it():
    run = at_hour(10, idle(1, 2))
    [queued], [slow] = members(run), members(run, team=2)
    at_deadline = submit(queued, 5, at=1)
    submit(slow, 6, at=1, seconds=2 * HOUR)
    pass_time(hours=9)
    at_deadline.evaluations.update(started_at=timezone.now())
    assert listed(of_last(8, run).bests) == [(6, slow, True), (5, queued, True)]


def test_nobody_is_credited_with_the_solution_that_they_started_from():
    run = at_hour(10, idle(1, 3))
    [given], [finder], [fork] = (members(run, team=number) for number in (1, 2, 3))
    starts = [submit(given, 5, at=0)]
    submit(finder, 8, at=60)
    starts.append(submit(fork, 8, at=0))
    Team.objects.filter(pk=fork.team_id).update(parent=finder.team)
    Submission.objects.filter(pk__in=[each.pk for each in starts]).update(step_number=0)

    bests = of_last(8, run).bests
    assert (bests.before, bests.teams, listed(bests)) == (5, 1, [(8, finder, True)])


def talkative():
    run = at_hour(10, idle(4, 2))
    author, *readers = members(run)
    stale, copied = post(author, 1, "Stale"), post(author, 2, "Copied", attach=submit(author, 5, 1))
    read(readers[0], stale, at=10)
    submit(readers[0], 1, at=20)
    pass_time(hours=9)
    for reader in readers:
        read(reader, copied, at=HOUR)
        submit(reader, 5, at=HOUR + 1)
    idea = post(author, 2 * HOUR, "Idea", attach=submit(author, 6, at=2 * HOUR))
    for reader, delay in zip(readers, (60, 120, HOUR), strict=True):
        read(reader, idea, at=3 * HOUR)
        submit(reader, 7, at=3 * HOUR + delay, content=delay)
    other, reader, *_ = members(run, team=2)
    read(reader, post(other, 1, "Elsewhere"), at=2)
    submit(reader, 2, at=3)
    return run


def test_posts_rank_by_the_readers_who_then_improved_and_next_by_those_who_copied():
    found = of_last(8, talkative()).posts
    counts = [(each.post.title, each.improved, each.copied) for each in found.shown]
    assert counts == [("Idea", 2, 0), ("Elsewhere", 1, 0), ("Copied", 0, 3)]
    assert (found.written, found.traced) == (2, None)


def test_only_the_leading_teams_of_a_large_run_are_traced(monkeypatch):
    monkeypatch.setattr(posts, "MOST_TRACED", 1)
    found = of_last(8, talkative()).posts
    assert ([each.post.title for each in found.shown], found.traced) == (["Idea", "Copied"], 1)


def reasons(run):
    return [(each.team.number, each.reason) for each in of_last(8, run).stuck.shown]


def end_agent(agent, reason):
    ended = {"status": "finished", "worker_id": None, "ended_at": 1, "stop_reason": reason}
    Agent.objects.filter(pk=agent.pk).update(**ended)


def test_stuck_teams_come_with_their_reasons_and_the_most_pressing_first():
    run = at_hour(10, idle(2, 5))
    pass_time(hours=10)
    plateau, broken, hung, failing, fine = (members(run, team=n)[0] for n in range(1, 6))
    for score, at in ((5, 6), (5, 7), (4, 8), (None, 9)):
        submit(plateau, score, at=at * HOUR)
    for agent in (broken, hung, failing, fine):
        submit(agent, 1, at=9 * HOUR)
    end_agent(broken, "stuck")
    Team.objects.filter(pk=hung.team_id).update(stalled_at=timezone.now())
    Agent.objects.filter(pk__in=[failing.pk, fine.pk]).update(activity="retrying")
    Agent.objects.filter(pk=fine.pk).update(answered_at=timezone.now())
    assert reasons(run) == [
        (3, "Its model does not answer, so its clock stands."),
        (4, "Calls to the model keep failing for 1 of its agents."),
        (2, "1 of its agents got stuck."),
        (1, "No gain for 4h. Hand-ins since: 2 no better, 1 invalid."),
    ]


def test_a_team_waits_for_a_worker_only_once_it_has_long_been_silent():
    run = at_hour(1, idle(1, 2))
    pass_time(hours=1)
    Agent.objects.update(status="dispatched", worker_id=None)
    Agent.objects.filter(team__number=2).update(answered_at=timezone.now())
    assert reasons(run) == [(1, "It waits for a worker, and its clock stands.")]


def test_a_team_waits_for_its_seats_until_all_are_taken():
    run = at_hour(0, idle(2, 2, harness="external"))
    run.arms.update(seat_wait=HOUR)
    for place, agent in enumerate([*members(run), *members(run, team=2)]):
        called_at = timezone.now() if place else None
        Seat.objects.update_or_create(agent=agent, defaults={"called_at": called_at})
    assert reasons(run) == [(1, "It waits for its seats to be taken.")]


def test_a_team_that_patience_ended_says_how_long_it_had_no_gain():
    run = at_hour(1, idle(1, 1, patience="45m"))
    [agent] = members(run)
    submit(agent, 5, at=HOUR / 4)
    submit(agent, 4, at=HOUR / 2)
    end_agent(agent, "no_gain")
    run.teams.update(status="finished", stop_reason="no_gain", ended_at=timezone.now())
    assert reasons(run) == [(1, "Ended after 45m with no gain. Hand-ins since: 1 no better.")]


def test_a_team_that_is_late_queued_retired_or_at_a_mark_is_not_stuck():
    run = at_hour(10, arm(1, [None, None, None, QUEUED, None], steps=0))
    run.teams.filter(number=1).update(elapsed=HOUR)
    run.teams.filter(number=2).update(stop_reason="retired")
    run.teams.filter(number=3).update(waiting_since=timezone.now())
    assert reasons(run) == [(5, "No valid score for 10h. It handed in nothing in that time.")]


def test_no_team_wants_for_gains_under_deadline_scoring():
    run = at_hour(10, idle(1, 1))
    ProblemVersion.objects.update(scoring="deadline")
    assert reasons(run) == []


def test_a_team_that_ended_stuck_is_news_only_once():
    run = at_hour(10, idle(1, 2))
    for number, hours_ago in ((1, 9), (2, 1)):
        end_agent(members(run, team=number)[0], "error")
        ended_at = timezone.now() - timedelta(hours=hours_ago)
        run.teams.filter(number=number).update(status="lost", ended_at=ended_at)
    assert reasons(run) == [(2, "Its agent failed.")]


def spending(cap, *more, **settings):
    """Two agents have two hours left. They spent $5 each at first, and $6 each in the last hour."""
    run = at_hour(10, arm(2, [None, *more], steps=0), max_cost=cap, **settings)
    for agent in members(run):
        for minutes in (*range(5), *range(550, 601, 10)):
            step(agent, at=60 * minutes, usage=DOLLAR)
    Experiment.objects.update(cost=22)
    return run


@pytest.mark.parametrize(
    ("cap", "more", "settings", "hours", "short"),
    [
        (28, [], {}, 0.5, 1.5),
        (100, [], {}, 2, 0),
        (None, [], {}, 2, 0),
        (82, [QUEUED], {}, 5, 9),
        (100, [], {"max_steps": 12}, 10 / 11, 0),
    ],
)
def test_the_money_lasts_at_the_recent_rate_or_a_limit_comes_first(
    cap, more, settings, hours, short
):
    made = of_last(8, spending(cap, *more, **settings))
    found = made.money
    assert (found.left, found.hourly) == (cap and cap - 22, pytest.approx(12))
    assert (found.runway.seconds, found.runway.cut_short) == pytest.approx(
        (hours * HOUR, short * HOUR)
    )
    assert (found.ends_at - made.until).total_seconds() == pytest.approx(hours * HOUR)


def test_a_paused_run_keeps_its_rate_and_has_no_time_of_running_out():
    found = of_last(8, spending(28, status="paused")).money
    assert (found.hourly, found.runway.seconds) == pytest.approx((12, HOUR / 2))
    assert found.ends_at is None


def test_the_rate_counts_a_price_by_the_hour_and_calls_that_failed():
    run = spending(100, model=MODEL | {"price": MODEL["price"] | {"per_agent_hour": 2}})
    pass_time(hours=10)
    run.calls.create(agent=members(run)[0], state="lost", cost=3)
    assert of_last(8, run).money.hourly == pytest.approx(12 + 4 + 3)


def test_a_call_that_was_cut_off_as_its_agent_ended_is_no_part_of_the_rate():
    run = spending(100, None)
    pass_time(hours=10)
    for agent in members(run, team=2):
        run.calls.create(agent=agent, state="lost", cost=3)
        end_agent(agent, "no_gain")
    assert of_last(8, run).money.hourly == pytest.approx(12)


def test_the_judge_model_adds_to_the_rate_and_what_is_kept_for_it_is_not_spent():
    run = spending(40)
    evaluation = submit(members(run)[0], 1, at=1).evaluations.get()
    pass_time(hours=10)
    run.judge_calls.create(evaluation=evaluation, epoch=1, in_flight=False, cost=3)
    # At $0.50 an evaluation, twice the cost of two agents' last files is kept.
    Experiment.objects.update(judge_config=MODEL, judge_cost=5, judged=10)
    ProblemVersion.objects.update(confirmations=0)
    found = of_last(8, run).money
    assert (found.left, found.hourly, found.runway.cost) == pytest.approx((18, 15, 16))


def test_the_forecast_ends_at_the_time_to_finish_by():
    run = spending(28, QUEUED)
    Experiment.objects.update(finish_by=timezone.now() + timedelta(minutes=20))
    made = of_last(8, run)
    assert made.money.ends_at == Experiment.objects.get().finish_by
    assert not made.money.runway.cut_short


def test_a_large_run_is_measured_over_each_agents_last_few_steps(monkeypatch):
    monkeypatch.setattr(money, "MOST_STEPS", 1)
    monkeypatch.setattr(money, "FEWEST_EACH", 2)
    assert of_last(8, spending(100)).money.hourly == pytest.approx(12)


def test_a_run_that_has_just_begun_has_no_forecast():
    found = of_last(8, at_hour(0.01, idle(1, 1), max_cost=5)).money
    assert (found.left, found.hourly, found.runway) == (5, None, None)


def test_a_digest_takes_as_many_queries_for_a_large_run_as_for_a_small_one():
    def queries(run):
        with CaptureQueriesContext(connection) as made:
            of_last(8, run)
        return len(made)

    small = queries(overnight(max_cost=10))
    large = at_hour(10, idle(2, 8), idle(3, 8), max_cost=10)
    for number in range(1, 9):
        author, reader = members(large, team=number)
        read(reader, post(author, at=1, attach=submit(author, 0, at=1)), at=2)
        submit(reader, number, at=3)
    assert queries(large) == small
