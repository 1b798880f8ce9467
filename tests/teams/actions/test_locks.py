import threading
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from teams.actions.lifecycle import recovery
from teams.actions.scheduling import admission
from teams.actions.scoring import ranking
from teams.models import Agent, Experiment, Team
from tests.support.playing import active_teams, fresh, hand_in, score_next
from tests.support.waiting import wait_for


def aside(work):
    try:
        work()
    finally:
        connection.close()


def someone_waits_for_a_lock():
    with connection.cursor() as cursor:
        cursor.execute("SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
        return cursor.fetchone()[0]


def test_admission_and_ranking_take_their_locks_in_one_order(
    transactional_db, start, claim, worker, monkeypatch
):
    run = start((1, 1))
    hand_in(*claim(run), 5)
    recovery.take_back_agents(Agent.objects.all())
    Agent.objects.update(status="queued")
    Team.objects.update(status="queued", ticked_at=None)
    Experiment.objects.update(detail="No team can start.")
    ranking_has_the_agent, admission_waits = threading.Event(), threading.Event()

    def beats(*_):
        ranking_has_the_agent.set()
        return admission_waits.wait(60)

    monkeypatch.setattr(ranking, "_beats", beats)
    with ThreadPoolExecutor() as pool:
        scoring = pool.submit(aside, lambda: score_next(worker, 5))
        ranking_has_the_agent.wait(60)
        admitting = pool.submit(aside, admission.admit)
        wait_for(someone_waits_for_a_lock)
        admission_waits.set()
        scoring.result(), admitting.result()
    assert (fresh(run).best_score, active_teams(run)) == (5, ["solo #1"])
