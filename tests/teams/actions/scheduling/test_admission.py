import uuid
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from inputs.faults import InputError
from teams.actions.lifecycle import control, endings, recovery
from teams.actions.scheduling import admission
from teams.models import Agent, AgentStop, Evaluation, Experiment, ProblemVersion, Team, Worker
from tests.support import records


def started(experiment):
    teams = experiment.teams.filter(status__in=Team.ACTIVE).order_by("pk")
    return [team.name for team in teams]


def test_arms_take_turns_in_step_with_their_sizes(start, claim):
    experiment = start((1, 6), (3, 2), max_running_agents=6)
    assert started(experiment) == ["solo #1", "solo #2", "solo #3", "teams of 3 #1"]

    for lease in claim(experiment)[:3]:
        endings.end_agent(lease, AgentStop.MAX_STEPS)
    endings.wind_up(experiment.pk)
    admission.admit()
    assert started(experiment) == ["solo #4", "teams of 3 #1"], "solos don't slip past a team"


def test_nothing_starts_without_a_worker(start):
    assert start((1, 1)).status == "queued"


def test_a_team_that_can_never_fit_says_so_and_holds_up_no_other_run(start, worker):
    too_large = start((1, 2), (101, 1))
    assert (too_large.status, started(too_large)) == ("queued", [])
    assert "PAT_AGENT_SLOTS=101" in too_large.detail
    assert start((100, 1)).status == "running"


def test_a_cap_below_one_reply_is_refused(start):
    with pytest.raises(InputError, match=r"max_cost: must be over \$0.0819"):
        start((1, 1), max_cost=0.05)


def test_free_slots_go_first_to_the_person_who_holds_fewest(start, worker):
    Worker.objects.update(slots=0)
    *mine, theirs = (start((1, 4)) for _ in range(4))
    Experiment.objects.filter(pk=theirs.pk).update(owner=User.objects.create(username="other"))
    Worker.objects.update(slots=6)
    admission.admit()
    assert [run.teams.filter(status="starting").count() for run in (*mine, theirs)] == [1, 1, 1, 3]


def test_a_resource_that_no_worker_has_is_named(start, worker):
    Worker.objects.update(slots=0)
    run = start((1, 1))
    ProblemVersion.objects.update(resources=["gpu"])
    Worker.objects.update(slots=9)
    admission.admit()
    run.refresh_from_db()
    assert (run.status, "needs gpu" in run.detail) == ("queued", True)


def test_teams_that_each_lost_a_member_do_not_wait_for_each_other(start, claim):
    experiment = start((3, 2))
    leases = claim(experiment)
    recovery.take_back_agents(Agent.objects.filter(pk__in=[leases[0].agent.pk, leases[5].agent.pk]))
    Worker.objects.update(slots=4)
    admission.admit()
    assert started(experiment) == ["teams of 3 #1"]
    assert {agent.status for agent in experiment.teams.get(number=2).agents.all()} == {"queued"}
    Worker.objects.update(slots=6)
    admission.admit()
    assert len(claim(experiment)) == 4


def test_only_slots_with_the_agents_resources_count(start, worker):
    Worker.objects.update(slots=0)
    experiment = start((8, 1))
    ProblemVersion.objects.update(agent_resources=["gpu"])
    Worker.objects.update(slots=100)
    other = Worker.objects.get()
    other.pk, other.slots, other.resources = uuid.uuid4(), 4, {"gpu": ["0"]}
    other.save()
    admission.admit()
    experiment.refresh_from_db()
    assert (started(experiment), "have 4 agent slots" in experiment.detail) == ([], True)


def test_a_stopped_run_that_nobody_can_score_is_given_up_after_a_while(db):
    run = records.experiment(records.arm(1, [1]), status="running")
    ProblemVersion.objects.update(resources=["gpu"])
    control.stop(run)
    for minutes, progress in ((9, "queued"), (11, "done")):
        since = timezone.now() - timedelta(minutes=minutes)
        Evaluation.objects.update(progress="queued", created_at=since)
        recovery.give_up_unscorable()
        assert Evaluation.objects.get().progress == progress
