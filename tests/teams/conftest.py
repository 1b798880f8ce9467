import uuid

import pytest

from teams.actions import accounts
from teams.actions.lifecycle import launch, leases
from teams.actions.scheduling import clocks
from teams.models import Agent, Worker
from teams.spec import schema
from tests.support.checking import answer_checks_while_waiting
from tests.support.experiments import write_problem
from tests.support.machines import lasting_heartbeat
from tests.support.model_server import PRICE
from tests.support.plans import plan_here


@pytest.fixture(scope="session")
def problem(tmp_path_factory):
    return write_problem(tmp_path_factory.mktemp("problems") / "number")


@pytest.fixture
def worker(db):
    """A worker's row with no process behind it, so that a test can play the worker."""
    row = {"host": "test", "pid": 1, "role": "agents", "slots": 100, "program_memory": 10**12}
    row |= {"docker": True}
    return Worker.objects.create(id=uuid.uuid4(), seen_at=lasting_heartbeat(), **row)


@pytest.fixture
def checking_worker(db, monkeypatch):
    """Plays a worker for evaluations: it answers a check while the process that asked waits."""
    answer_checks_while_waiting(monkeypatch)


@pytest.fixture
def start(db, problem):
    def start(*arms, **settings):
        """Each arm is (team size, teams), or a whole table."""
        tables = [a if isinstance(a, dict) else {"team_size": a[0], "teams": a[1]} for a in arms]
        model = {"name": "m", "base_url": "http://127.0.0.1:9/v1", "price": PRICE}
        data = {"problem": problem, "time_limit": 600, "model": model, "arms": tables} | settings
        return launch.launch_all([plan_here(schema.parse(data), accounts.local_owner())])[0]

    return start


@pytest.fixture
def claim(worker):
    def claim(experiment):
        """Leases on all of its agents that wait for a worker."""
        agents = Agent.objects.filter(team__experiment=experiment, status="dispatched")
        held = [leases.claim(agent.pk, worker.pk) for agent in agents.order_by("pk")]
        for lease in held:
            lease.fence(activity="working")
        clocks.tick(lease.agent.team_id for lease in held)
        return held

    return claim
