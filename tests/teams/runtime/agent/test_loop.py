import json

import pytest

from llm.completion import ToolCall
from teams.actions.ledger.steps import Reply, record_reply
from teams.actions.lifecycle.leases import LeaseLost
from teams.models import Step
from teams.runtime import tools
from teams.runtime.agent import loop
from teams.runtime.agent.thread import AgentEnds, HeartbeatReport
from tests.support.machines import hand_back

COMMAND = Reply(calls=[ToolCall("1", "shell", json.dumps({"command": "echo ran"}))])


def at_work(machines, experiment):
    workspace = machines.open(experiment)
    workspace.thread.update(HeartbeatReport(workspace.thread.lease.epoch, True, 0, 600, 1))
    return workspace


def leave_at_once(workspace):
    def reply(_):
        workspace.thread.leave()
        return COMMAND

    if Step.objects.exists():
        workspace.thread.leave()
    with pytest.raises(LeaseLost):
        loop.work(reply, workspace)
    hand_back(workspace)


def result_after_resuming(machines, experiment):
    with pytest.raises(AgentEnds):
        loop.work(None, at_work(machines, experiment))
    return Step.objects.get().tool_results[0].text


def test_a_command_that_no_worker_began_is_run_by_the_next(machines, start):
    experiment = start((1, 1))
    for _ in range(2):
        leave_at_once(at_work(machines, experiment))
    assert result_after_resuming(machines, experiment) == "ran"


def test_a_command_that_a_lost_worker_may_have_begun_is_never_run_again(machines, start):
    experiment = start((1, 1))
    lost = at_work(machines, experiment)
    record_reply(lost.thread.lease, 1, COMMAND)
    hand_back(lost)
    leave_at_once(at_work(machines, experiment))
    assert result_after_resuming(machines, experiment) == tools.INTERRUPTED


def test_a_command_that_waited_is_not_run_twice_if_its_worker_is_then_lost(
    machines, start, monkeypatch
):
    def die(*_, **__):
        raise LeaseLost

    experiment = start((1, 1))
    leave_at_once(at_work(machines, experiment))
    lost = at_work(machines, experiment)
    with monkeypatch.context() as patch, pytest.raises(LeaseLost):
        patch.setattr(loop, "record_result", die)
        loop.work(None, lost)
    hand_back(lost)
    assert result_after_resuming(machines, experiment) == tools.INTERRUPTED
