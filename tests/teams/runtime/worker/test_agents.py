from teams.actions.lifecycle import leases
from teams.models import Agent, AgentStop, Worker
from teams.runtime.agent import loop
from teams.runtime.agent.thread import AgentEnds, AgentThread
from teams.runtime.worker import agents
from tests.support.reports import warnings


def test_a_worker_with_less_than_an_arm_asks_for_says_so_once(
    transactional_db, start, worker, monkeypatch
):
    def work(harness, workspace):
        raise AgentEnds(AgentStop.TIME_LIMIT)

    monkeypatch.setattr(loop, "work", work)
    Worker.objects.update(cpus=1024)  # at the launch, which this process's machine is not
    run = start({"team_size": 2, "cpus": 1024}, {"team_size": 1, "cpus": 1})
    for agent in Agent.objects.all():
        assert agents._work(AgentThread(leases.claim(agent.pk, worker.pk))).reason == "time_limit"
    assert [entry.kind for entry in run.log.all()] == ["undersized"]
    assert "“teams of 2” asks for 1024 CPUs, but some of its agents ran on" in warnings(run)
