"""No worker is given, or takes, more command-line agents than its memory holds."""

import random
import uuid
from collections import Counter

import pytest

from teams.actions.lifecycle import control, endings, pausing, recovery
from teams.actions.scheduling import admission, dispatch
from teams.models import Agent, MemberKind, Worker
from teams.queries import machine
from teams.runtime.worker import held, porter
from teams.spec.memory import MB, PROGRAM_MEMORY
from tests.support.machines import lasting_heartbeat
from tests.support.playing import active_teams, end_all, fresh, hand_back_leavers

SMALL, LARGE = "codex", "opencode"


@pytest.fixture(autouse=True)
def _weights(monkeypatch):
    monkeypatch.setitem(PROGRAM_MEMORY, SMALL, 400 * MB)
    monkeypatch.setitem(PROGRAM_MEMORY, LARGE, 600 * MB)


@pytest.fixture
def mixed(start):
    def mixed(teams, small=0, large=0, builtin=0):
        """Launch teams with so many members of each kind, and admit none yet."""
        counts = {SMALL: small, LARGE: large, "builtin": builtin}
        counts = {harness: count for harness, count in counts.items() if count}
        models = [{"name": name, "base_url": "http://127.0.0.1:9/v1"} for name in counts]
        members = [{"count": n, "model": it} for n, it in zip(counts.values(), models, strict=True)]
        Worker.objects.update(draining=True)
        run = start({"team_size": sum(counts.values()), "teams": teams, "members": members})
        for harness in counts:
            MemberKind.objects.filter(model_config__name=harness).update(harness=harness)
        Worker.objects.update(draining=False)
        return run

    return mixed


@pytest.fixture
def offer(monkeypatch):
    def offer(agent, worker, declined=0):
        """Bring the agent to the worker as the queue would, and return the lease if it takes it."""
        monkeypatch.setattr(held, "WORKER_ID", worker.pk)
        return held._claim(agent.pk, declined)

    return offer


def add_worker(megabytes, slots=100, **more):
    row = {"host": "test", "pid": 1, "role": "agents", "seen_at": lasting_heartbeat(), **more}
    return Worker.objects.create(id=uuid.uuid4(), slots=slots, program_memory=megabytes * MB, **row)


def waiting(harness=None):
    agents = Agent.objects.filter(status="dispatched").order_by("pk")
    return list(agents.filter(kind__harness=harness) if harness else agents)


def test_a_mixed_team_counts_by_member_and_holds_up_only_other_programs(mixed, start):
    run, small = mixed(3, small=1, large=1, builtin=1), mixed(9, small=1)
    add_worker(2_900)
    admission.admit()
    assert len(active_teams(run)) == 1
    assert len(active_teams(small)) == 3, "a fourth would fit, but does not slip past"
    assert len(active_teams(start((2, 30)))) == 30


def test_a_team_that_can_never_fit_says_what_to_do_and_holds_up_nobody(mixed):
    too_large, small = mixed(1, small=2, large=1), mixed(1, small=1)
    add_worker(1_000)
    admission.admit()
    assert fresh(too_large).detail == (
        "A team of 3 can't start: its command-line agents need 1.4 GB of memory, and the workers "
        "have 1.0 GB for them. Start pat again with PAT_PROGRAM_MEMORY=1400MB or more, or add a "
        "worker."
    )
    assert (len(active_teams(too_large)), len(active_teams(small))) == (0, 1)


def test_a_paused_run_gives_up_only_the_teams_that_hold_memory(mixed, start):
    first = mixed(1, large=1)
    add_worker(1_000)
    plain = start((1, 1))
    pausing.pause(first)
    pausing.pause(plain)
    second = mixed(1, large=1)
    admission.admit()
    admission.admit()
    assert [len(active_teams(run)) for run in (first, plain, second)] == [0, 1, 1]


def test_a_worker_leaves_room_for_the_large_members_and_passes_on_what_it_declines(
    mixed, offer, monkeypatch
):
    passed = []
    monkeypatch.setattr(dispatch, "pass_on", lambda *offered: passed.append(offered))
    mixed(1, small=2, large=2)
    one, other = add_worker(1_000), add_worker(1_000)
    admission.admit()
    first, second = waiting(SMALL)
    assert offer(first, one)
    assert not offer(second, one)
    assert not offer(second, one, declined=4)
    assert passed == [(second.pk, 1, other.pk)]
    assert offer(second, other)
    assert all(map(offer, waiting(), (one, other)))


def test_a_machine_with_no_memory_left_lets_its_agent_go_elsewhere(mixed, offer):
    mixed(1, large=1)
    home, other = add_worker(600, home=machine.home()), add_worker(0)
    admission.admit()
    Agent.objects.update(home=machine.home(), step_count=1)
    assert offer(*waiting(), home)
    recovery.take_back_agents(Agent.objects.all())
    assert not porter.turned_away(full=False)
    Worker.objects.filter(pk=home.pk).update(program_memory=0)
    Worker.objects.filter(pk=other.pk).update(program_memory=600 * MB)
    assert list(porter.turned_away(full=False)) == waiting()

    Worker.objects.filter(pk=home.pk).update(home="another machine")
    Agent.objects.update(home="another machine", step_count=0)  # so it has nothing to carry
    assert offer(*waiting(), other)


@pytest.mark.parametrize("seed", range(2))
def test_in_any_order_of_offers_no_worker_is_overfull_and_every_team_gets_whole(mixed, offer, seed):
    dice = random.Random(seed)
    runs = [mixed(2, *(dice.randint(least, 2) for least in (1, 0, 0))) for _ in range(2)]
    staying = [add_worker(1_000, slots=dice.randint(3, 4)) for _ in range(2)]
    lost = add_worker(dice.choice([0, 700, 1_300]))
    workers, leases = [*staying, lost], {}
    for turn in range(40):
        if turn == 1:
            Worker.objects.filter(pk=workers.pop().pk).delete()
            recovery.take_back_from_the_dead()
        admission.admit()
        hand_back_leavers()
        for agent in dice.sample(waiting(), len(waiting())):
            worker = dice.choice(workers)
            leases[agent.pk] = offer(agent, worker)
        for worker in workers:
            mine = Agent.objects.filter(worker_id=worker.pk).select_related("kind")
            assert len(mine) <= worker.slots
            assert sum(agent.kind.program_memory for agent in mine) <= worker.program_memory
        running = Agent.objects.filter(status="running", team__status="starting")
        for team, count in Counter(agent.team for agent in running).items():
            if turn and count == team.arm.team_size:
                end_all([leases[agent.pk] for agent in running if agent.team == team])
        if not any(fresh(run).live for run in runs):
            return
    pytest.fail("Some teams never had all their agents on workers.")


def test_an_acp_program_counts_as_much_as_its_user_states(start):
    add_worker(1_100)
    arm = {"team_size": 1, "teams": 9, "harness": "acp", "command": "agent"}
    usual = start(arm)
    assert len(active_teams(usual)) == 2
    control.stop(usual)
    endings.wind_up(usual.pk)
    assert len(active_teams(start(arm | {"program": {"memory": "200MB"}}))) == 5
