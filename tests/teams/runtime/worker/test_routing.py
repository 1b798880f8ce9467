"""A job goes only to a worker that can run it, and none is kept from one."""

import random
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest

from inputs.faults import InputError
from sandbox.protocol import SandboxError
from teams.actions.checks import exchange
from teams.actions.checks.worker_checker import WorkerChecker
from teams.actions.lifecycle import pausing, recovery
from teams.actions.scheduling import admission, dispatch, workers
from teams.models import Agent, Check, CheckKind, Evaluation, ProblemVersion, Role, Worker
from teams.planning import estimates, plans
from teams.queries import capacity, machine
from teams.runtime.worker import checks, held, offering, porter
from teams.spec import schema
from teams.spec.needs import Needs, Offer, lacked_by_all
from tests.support.experiments import write_problem
from tests.support.machines import lasting_heartbeat
from tests.support.playing import active_teams, fresh, hand_in
from verifiers.problem import load

GB = 10**9


def add(role="agents", slots=10, **has):
    row = {"host": "test", "pid": 1, "cpus": 1, "memory": 4 * GB, "seen_at": lasting_heartbeat()}
    return Worker.objects.create(id=uuid.uuid4(), role=role, slots=slots, **row | has)


def require(run, **needs):
    """Give the run's problem these needs, which this machine could not check at a launch."""
    stored = Needs(**needs).to_json()
    ProblemVersion.objects.filter(pk=run.problem_id).update(
        needs={"agents": stored, "scoring": stored}
    )


def waiting(run):
    return list(Agent.objects.filter(team__experiment=run, status="dispatched").order_by("pk"))


@pytest.fixture
def queue(monkeypatch):
    """Play the workers, each with the offer in its row, and keep what they pass on."""
    passed = []
    monkeypatch.setattr(dispatch, "pass_on", lambda *message: passed.append(message))
    monkeypatch.setattr(dispatch, "pass_on_evaluations", passed.append)

    def become(worker):
        monkeypatch.setattr(held, "WORKER_ID", worker.pk)
        monkeypatch.setattr(machine, "home", lambda: worker.home)
        monkeypatch.setattr(held, "_free_resources", lambda: list(worker.resources))
        monkeypatch.setattr(offering, "look", lambda _: worker.offer)
        monkeypatch.setattr(offering, "last", lambda: worker.offer)

    def deliver(agent, worker, declined=0):
        """Follow the agent's message to its end, and return the id of the worker that has it."""
        become(worker)
        held._claim(agent.pk, declined)
        if passed:
            _, declined, worker_id = passed.pop()
            return deliver(agent, Worker.objects.get(pk=worker_id), declined)
        return fresh(agent).worker_id

    def score(worker):
        become(worker)
        with held.evaluation(pass_on=True) as evaluation:
            return evaluation

    return SimpleNamespace(passed=passed, become=become, deliver=deliver, score=score)


@pytest.fixture
def unlooked(monkeypatch):
    monkeypatch.setattr(offering, "_found", offering._Found())
    monkeypatch.setattr(offering, "TRUSTED_SECONDS", -1)


@pytest.mark.parametrize(
    ("needs", "offers", "lacked"),
    [
        (Needs(), [], ""),
        (Needs(), [Offer(fault="No engine.")], "a working sandbox"),
        (Needs(docker=True), [Offer(), Offer(docker=True)], ""),
        (Needs(docker=True, cpus=8), [Offer(cpus=2), Offer(cpus=8)], "Docker"),
        (Needs(frozenset(["gpu"]), True), [Offer(["gpu"]), Offer(docker=True)], "Docker and gpu"),
        (Needs(cpus=8, memory=9 * GB), [Offer(cpus=2, memory=GB)], "8 CPUs and 9.0 GB of memory"),
        (Needs(cpus=8, makes_do=True), [Offer(cpus=2)], ""),
        (Needs(data=frozenset([("c", "/srv")])), [Offer(data={"/srv": False})], "the data “c”"),
        (Needs(data=frozenset([("c", "/srv")])), [Offer()], ""),
    ],
)
def test_the_rule_names_what_keeps_a_job_from_every_worker(needs, offers, lacked):
    assert lacked_by_all(needs, offers) == lacked
    assert Needs.from_json(needs.to_json()) == needs


def test_a_launch_stores_what_scoring_and_agents_each_need(start, tmp_path):
    for name in ("open", "hidden"):
        (tmp_path / name).write_text(name)
    settings = (
        f'data.open = {{ path = "{tmp_path}/open", visible_to = ["agent"] }}\n'
        f'data.hidden = {{ path = "{tmp_path}/hidden", visible_to = ["score"] }}\n'
        'limits = { cpus = 2, memory = "1GB" }'
    )
    run = start((1, 1), problem=write_problem(tmp_path / "p", settings=settings))
    hidden, shown = (frozenset([(name, f"{tmp_path}/{name}")]) for name in ("hidden", "open"))
    assert run.problem.scoring_needs == Needs(cpus=2, memory=GB, data=hidden, makes_do=True)
    assert run.problem.agent_needs == Needs(data=shown)


def test_a_run_says_what_it_waits_for_until_a_worker_has_it(start, tmp_path):
    run = start((2, 1))
    assert "no worker for agents is running" in run.detail
    require(run, docker=True)
    add(), add("evaluations")
    for role in ("evaluations", "agents"):
        admission.admit()
        assert f"it needs Docker, which no worker for {role} has" in fresh(run).detail
        assert active_teams(start((1, 1), problem=write_problem(tmp_path / role)))
        able = add(role, docker=True)
    admission.admit()
    assert (len(active_teams(run)), fresh(run).detail, capacity.hold_up(fresh(run))) == (1, "", "")
    able.delete()
    assert "needs Docker, which no worker for agents" in capacity.hold_up(fresh(run))


def test_an_arm_may_ask_for_what_the_largest_worker_has_and_runs_only_there(start, queue):
    small, large = add(), add(slots=2, cpus=512, memory=10**13)
    run = start({"team_size": 1, "teams": 3, "cpus": 500, "memory": "9TB"})
    assert [queue.deliver(agent, small) for agent in waiting(run)] == [large.pk] * 2
    with pytest.raises(InputError) as refusal:
        start((2, 1), {"team_size": 1, "cpus": 513, "memory": "11TB"})
    cpus, memory = refusal.value.faults
    assert (cpus.field, memory.field) == ("arms[1].cpus", "arms[1].memory")
    assert "the 10.0 TB that a worker for this arm can give" in memory.message


def test_a_launch_may_wait_for_workers_that_are_yet_to_come(start, settings, admin_user, tmp_path):
    add()
    problem = write_problem(tmp_path / "p", settings='agent.resources = ["kiln"]')
    arms = [{"team_size": 1, "cpus": 500}, {"team_size": 2}]
    with pytest.raises(InputError, match="kiln"):
        start(*arms, problem=problem)
    settings.PAT_WAIT_FOR_WORKERS = True
    run = start(*arms, problem=problem)
    assert "needs kiln, which no worker for agents has" in run.detail
    assert estimates.estimate(plans.outline(schema.parse(run.spec), admin_user)).arms
    add(resources={"kiln": ["0"]})
    admission.admit()
    assert (active_teams(run), "needs 500 CPUs" in fresh(run).detail) == ([], True)
    add(resources={"kiln": ["0"]}, cpus=500)
    admission.admit()
    assert len(active_teams(run)) == 2


@pytest.mark.parametrize("seed", range(3))
def test_one_message_each_places_all_agents_whichever_workers_hear_first(
    start, queue, tmp_path, seed
):
    dice = random.Random(seed)
    plain, in_image = start((4, 1)), start((2, 1), problem=write_problem(tmp_path / "p"))
    require(in_image, docker=True)
    with_docker = add(slots=2, docker=True)
    everyone = [with_docker, add(slots=2), add(slots=2), add(fault="No engine answers.")]
    admission.admit()
    for agent in waiting(plain):
        assert queue.deliver(agent, dice.choice([with_docker, *everyone])) in {
            worker.pk for worker in everyone[1:3]
        }
    for agent in waiting(in_image):
        assert queue.deliver(agent, dice.choice(everyone[1:])) == with_docker.pk
    assert Agent.objects.filter(status="running").count() == 6


def test_no_running_agents_are_counted_for_a_claim_unless_some_need_a_certain_worker(
    start, queue, monkeypatch
):
    """With thousands of agents, that count costs more than all the rest of a claim."""
    small, large = add(), add(docker=True, memory=8 * GB)
    first, second = waiting(start((2, 1)))
    monkeypatch.delattr(held, "best_places")
    assert (queue.deliver(first, small), queue.deliver(second, large)) == (small.pk, large.pk)


def test_an_agent_goes_back_to_its_workspace_unless_that_machine_can_no_longer_run_it(start, queue):
    run = start((1, 1))
    require(run, docker=True)
    home, other = add(home="a", docker=True), add(home="b", docker=True)
    admission.admit()
    Agent.objects.update(home="a")
    [agent] = waiting(run)
    assert queue.deliver(agent, other) == home.pk
    recovery.take_back_agents(Agent.objects.all())
    Worker.objects.filter(pk=home.pk).update(docker=False)
    assert queue.deliver(agent, fresh(home)) == other.pk
    recovery.take_back_agents(Agent.objects.all())
    Agent.objects.update(step_count=1)
    queue.become(fresh(home))
    assert list(porter.turned_away(full=False)) == [agent]


@pytest.mark.parametrize(
    ("needs", "has", "lacks"),
    [
        ({"docker": True}, {"docker": True}, {}),
        ({"cpus": 8}, {"cpus": 8}, {}),
        ({"memory": 9 * GB, "makes_do": True}, {"memory": 9 * GB}, {}),
        ({"data": frozenset([("c", "/c")])}, {"data": {"/c": True}}, {"data": {"/c": False}}),
        ({}, {}, {"fault": "No engine answers."}),
    ],
)
def test_an_evaluation_and_a_check_are_left_to_the_worker_that_has_what_they_need(
    start, claim, queue, needs, has, lacks
):
    run = start((1, 1))
    hand_in(claim(run)[0], "1")
    require(run, **needs)
    Check.objects.create(
        kind="starter", question={}, needs=Needs(**needs).to_json(), expires_at=lasting_heartbeat()
    )
    unable, able = add("evaluations", **lacks), add("evaluations", **has)
    assert (queue.score(unable), queue.passed) == (None, [able.pk])
    assert not exchange.claim(unable.pk, CheckKind.values, checks._suits)
    assert queue.score(able)
    assert exchange.claim(able.pk, CheckKind.values, checks._suits)


def test_a_lone_small_worker_scores_what_can_make_do_and_is_not_woken_for_the_rest(
    start, claim, queue, monkeypatch
):
    woken = []
    run, small = start((1, 1)), add("evaluations")
    hand_in(claim(run)[0], "1")
    monkeypatch.setattr(dispatch, "evaluate", woken.append)
    Evaluation.objects.update(created_at="2000-01-01T00:00Z")
    for makes_do in (False, True):
        require(run, cpus=8, makes_do=makes_do)
        recovery.send_again()
        assert bool(queue.score(small)) == makes_do
    assert (woken, queue.passed) == ([0, 1], [])


def test_an_evaluation_waits_in_the_queue_while_its_resource_is_taken(
    start, claim, queue, monkeypatch
):
    hand_in(claim(start((1, 1)))[0], "1")
    ProblemVersion.objects.update(resources=["gpu"])
    busy, free = (add("evaluations", resources={"gpu": ["0"]}) for _ in range(2))
    queue.become(busy)
    monkeypatch.setattr(held, "_free_resources", list)
    with held.evaluation(pass_on=True) as evaluation:
        assert (evaluation, queue.passed) == (None, [free.pk])
    assert queue.score(free)


def test_a_check_of_an_image_says_that_no_worker_has_docker(db, monkeypatch, tmp_path):
    monkeypatch.setattr(exchange, "JOINING_SECONDS", 0)
    add("evaluations")
    problem = write_problem(tmp_path / "p", settings='environment.image = "gcc:14"')
    with pytest.raises(SandboxError, match="No worker for evaluations with Docker is running"):
        WorkerChecker().require_environment(load(Path(problem)))


def test_a_worker_states_the_data_that_it_finds_and_keeps_offering_it(start, unlooked, tmp_path):
    run, path = start((1, 1)), tmp_path / "corpus"
    require(run, data=frozenset([("corpus", str(path))]))
    this = Worker(id=uuid.uuid4(), host="test", pid=1, role=Role.AGENTS, slots=1)
    workers.join(this)
    stated = []
    for change in (lambda: None, path.mkdir, path.rmdir):
        change()
        offering.keep_stated(this.pk)
        stated.append(fresh(this).data[str(path)])
    assert stated == [False, True, True]
    assert (fresh(this).sandbox, fresh(this).fault) == ("bubblewrap", "")


def test_a_run_is_paused_for_as_long_as_no_scorer_has_its_data(start, claim):
    run = start((1, 1))
    hand_in(claim(run)[0], "1")
    require(run, data=frozenset([("corpus", "/c")]))
    add("evaluations", data={"/c": False})
    other = add("evaluations")

    def follow(data):
        Worker.objects.filter(pk=other.pk).update(data=data)
        pausing.follow_data()
        return fresh(run).status

    statuses = [follow(data) for data in ({}, {"/c": False}, {}, {"/c": True})]
    assert statuses == ["running", "paused", "paused", "running"]
    pausing.await_data(run.pk, "The data has changed since the launch.")
    assert follow({"/c": True}) == "paused"


def test_the_page_counts_no_slots_of_a_broken_worker_and_keeps_paths_to_administrators(
    client, admin_client, django_user_model
):
    add(slots=7, sandbox="bubblewrap", data={"/srv/corpus": False})
    add(sandbox="docker", fault="No engine answers at /srv/socket.")
    client.force_login(django_user_model.objects.create_user("member"))
    for reader, paths in ((admin_client, 2), (client, 0)):
        page = reader.get("/workers").text
        assert "of 7 slots" in page
        assert (page.count("Takes no work"), page.count("/srv/")) == (1, paths)


def test_a_worker_whose_sandbox_is_gone_offers_nothing(unlooked, settings, monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
    assert offering.look().lacks(Needs(docker=True)) == ["Docker"]
    settings.PAT_SANDBOX = "docker"
    assert offering.look().lacks(Needs()) == ["a working sandbox"]
