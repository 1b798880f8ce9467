import uuid

import pytest
from django.contrib.auth.models import User

from inputs.faults import InputError
from teams.actions.ledger import steps
from teams.actions.lifecycle import endings, extending, leases, recovery
from teams.actions.scheduling import admission
from teams.models import Agent, AgentStop, Experiment, ProblemVersion, Worker
from teams.spec.schema import Extension
from tests.support.experiments import write_problem
from tests.support.machines import lasting_heartbeat
from tests.support.playing import active_teams, hand_back_leavers


def add_gpu_worker(slots):
    row = {"host": "gpu", "pid": 1, "role": "agents", "slots": slots, "resources": {"gpu": ["0"]}}
    return Worker.objects.create(id=uuid.uuid4(), seen_at=lasting_heartbeat(), **row)


@pytest.fixture
def gpu_runs(start, worker):
    """Give two runs that each have a team of two, whose agents need a GPU."""
    Worker.objects.update(slots=0)
    runs = [start((2, 1)) for _ in range(2)]
    ProblemVersion.objects.update(agent_resources=["gpu"])
    Worker.objects.update(slots=100)
    return runs


def test_arms_take_turns_in_step_with_their_sizes(start, claim):
    experiment = start((1, 6), (3, 2), max_running_agents=6)
    assert active_teams(experiment) == ["solo #1", "solo #2", "solo #3", "teams of 3 #1"]

    for lease in claim(experiment)[:3]:
        endings.end_agent(lease, AgentStop.MAX_STEPS)
    endings.wind_up(experiment.pk)
    admission.admit()
    assert active_teams(experiment) == ["solo #4", "teams of 3 #1"], "solos don't slip past a team"


def test_a_study_runs_its_arms_side_by_side_and_takes_one_share_of_the_slots(
    start, worker, tmp_path
):
    Worker.objects.update(slots=0)
    problems = [write_problem(tmp_path / name) for name in "abc"]
    study = [start((1, 2), (2, 1), problem=each, study="s") for each in problems]
    later_model = start((2, 1), problem=problems[0], study="s")
    other = start((1, 9))
    Worker.objects.update(slots=12)
    admission.admit()
    working = [sorted(active_teams(run)) for run in (*study, later_model)]
    assert working == [["solo #1", "solo #2", "teams of 2 #1"], [], [], ["teams of 2 #1"]]
    assert len(active_teams(other)) == 6


@pytest.mark.parametrize(("limit", "working"), [(4, [1, 3]), (6, [1, 2, 3])])
def test_agents_that_an_extension_revives_keep_to_the_runs_limit(start, claim, limit, working):
    run = start((2, 3), max_running_agents=limit, max_steps=1)
    for lease in claim(run)[:4:2]:
        steps.record_reply(lease, 1, steps.Reply())
        endings.end_agent(lease, AgentStop.MAX_STEPS)
    admission.admit()
    claim(run)
    busy = Agent.objects.filter(status__in=Agent.BUSY)
    extending.extend(run, Extension(steps=1))
    assert busy.count() <= limit
    hand_back_leavers()
    admission.admit()  # the agents that were handed back join the queue
    admission.admit()
    assert active_teams(run) == [f"teams of 2 #{number}" for number in working]
    assert busy.count() == limit


def test_nothing_starts_without_a_worker(start):
    assert start((1, 1)).status == "queued"


def test_a_team_that_can_never_fit_says_so_and_holds_up_no_other_run(start, worker):
    too_large = start((1, 2), (101, 1))
    assert (too_large.status, active_teams(too_large)) == ("queued", [])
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
    held = claim(experiment)
    recovery.take_back_agents(Agent.objects.filter(pk__in=[held[0].agent.pk, held[5].agent.pk]))
    Worker.objects.update(slots=4)
    admission.admit()
    assert active_teams(experiment) == ["teams of 3 #1"]
    hand_back_leavers()
    admission.admit()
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
    assert (active_teams(experiment), "have 4 agent slots" in experiment.detail) == ([], True)


def test_two_runs_are_not_both_admitted_to_the_slots_of_one_gpu_worker(gpu_runs):
    add_gpu_worker(slots=2)
    admission.admit()
    assert [len(active_teams(run)) for run in gpu_runs] == [1, 0]


def test_two_runs_that_each_hold_half_of_the_gpu_slots_do_not_wait_for_each_other(gpu_runs):
    staying, leaving = add_gpu_worker(slots=2), add_gpu_worker(slots=2)
    admission.admit()
    leaving.delete()
    for run in gpu_runs:
        leases.claim(Agent.objects.filter(team__experiment=run).first().pk, staying.pk)
    admission.admit()
    assert [len(active_teams(run)) for run in gpu_runs] == [1, 0]


def test_a_team_that_waits_for_a_gpu_holds_up_no_run_that_needs_none(gpu_runs, start, tmp_path):
    add_gpu_worker(slots=2)
    plain = start((2, 3), problem=write_problem(tmp_path / "plain"))
    assert [len(active_teams(run)) for run in (*gpu_runs, plain)] == [1, 0, 3]


def test_a_pass_is_cheap_while_every_agent_has_its_place(start, claim, django_assert_num_queries):
    claim(start((2, 2)))
    with django_assert_num_queries(3):  # one look, within a savepoint
        admission.admit()
