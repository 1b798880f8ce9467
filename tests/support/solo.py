"""A test takes the place of a run's one agent, with real sandboxes, and plays its worker too."""

import json
from contextlib import closing

from llm.completion import ToolCall
from teams.actions.ledger.steps import Reply, record_reply, record_result
from teams.runtime import tools
from teams.runtime.agent.thread import HeartbeatReport
from tests.support.machines import hand_back


class Solo:
    def __init__(self, machines, experiment, exits):
        self._machines, self._experiment, self._exits = machines, experiment, exits
        self._open()

    def _open(self):
        self.workspace = self._machines.open(self._experiment)
        self.thread = self.workspace.thread
        self._exits.enter_context(closing(self.workspace.jobs))
        self.hear()

    def hear(self, clock=0, **news):
        report = HeartbeatReport(self.thread.lease.epoch, True, clock, 600, None, **news)
        self.thread.update(report)

    def restart(self):
        self.workspace.jobs.close()
        hand_back(self.workspace)
        self._open()

    def use(self, name, **arguments):
        lease, reply = self.thread.lease, Reply(calls=[ToolCall("1", name, json.dumps(arguments))])
        step = record_reply(lease, lease.agent.steps.count() + 1, reply)
        result = tools.run(self.workspace, step, 0, interrupted=False)
        record_result(lease, step, result)
        return result

    def shell(self, command, **arguments):
        return self.use("shell", command=command, **arguments).text
