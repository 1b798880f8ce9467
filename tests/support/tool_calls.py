"""A caller uses an agent's tools as a model would, with no worker and no sandbox."""

import json

from teams.models import Step
from teams.queries.problems import unpacked
from teams.runtime import tools
from teams.runtime.agent.thread import AgentThread
from teams.runtime.workspaces.jobs import Jobs
from teams.runtime.workspaces.logs import Logs
from teams.runtime.workspaces.snapshots import Snapshots
from teams.runtime.workspaces.workspace import Workspace


class Caller:
    def __init__(self, lease, folder):
        problem = unpacked(lease.agent.team.experiment.problem)
        folder.mkdir()
        self.lease, self.folder, self.steps = lease, folder, 0
        thread, logs = AgentThread(lease), Logs(folder.with_suffix(".logs"))
        snapshots, jobs = Snapshots(lease, problem), Jobs(thread, logs)
        self.workspace = Workspace(thread, problem, folder, folder, {}, snapshots, None, logs, jobs)

    def result(self, name, **arguments):
        self.steps += 1
        call = {"id": "", "name": name, "arguments": json.dumps(arguments)}
        self.step = Step(number=self.steps, calls=[call])
        return tools.run(self.workspace, self.step, 0, interrupted=False)

    def use(self, name, **arguments):
        return self.result(name, **arguments).text

    def repeat(self):
        """Run the last call again, as the worker does that takes over from one that died in it."""
        return tools.run(self.workspace, self.step, 0, interrupted=True).text

    def files(self, folder):
        top = self.folder / folder
        return {str(p.relative_to(top)): p.read_bytes() for p in top.rglob("*") if p.is_file()}
