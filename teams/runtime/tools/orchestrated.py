"""A lead and its members talk through these tools. Models are told of a member as a "worker"."""

from typing import ClassVar

from pydantic import Field

from forum.models import MAX_BODY
from inputs.text import storable_text
from teams.actions.messages import assignments
from teams.models import AgentStop, ToolResult
from teams.runtime import prompts
from teams.runtime.agent.thread import AgentEnds
from teams.runtime.tools.tool import CallSite, Tool
from teams.runtime.topologies import orchestrated


class Assign(Tool):
    """Give a worker a task. A busy worker gets it after its next report."""

    name: ClassVar[str] = "assign"

    worker: int = Field(description="The worker's number, from 1.")
    task: str = Field(min_length=1, max_length=MAX_BODY, description="All that it needs to know.")

    def run(self, site: CallSite) -> ToolResult:
        lease = site.workspace.thread.lease
        made = assignments.assign(lease, site.key, self.worker, storable_text(self.task))
        return ToolResult(f"Assignment {made.number} went to worker {self.worker}.")


class WaitForReports(Tool):
    """Wait until at least one worker has reported, and read the new reports."""

    name: ClassVar[str] = "wait_for_reports"

    def run(self, site: CallSite) -> ToolResult:
        news = orchestrated.next_reports(site.workspace.thread, site.key)
        if not news:
            return ToolResult("No worker has an assignment, so no report can come.", failed=True)
        return ToolResult(orchestrated.in_words(news))


class Report(Tool):
    """Report to your lead on your assignment, and wait for the next. Submit first."""

    name: ClassVar[str] = "report"

    text: str = Field(max_length=MAX_BODY, description="What you changed, and what it scored.")

    def run(self, site: CallSite) -> ToolResult:
        thread = site.workspace.thread
        assignments.report(thread.lease, site.key, storable_text(self.text))
        if thread.max_steps and site.step_number >= thread.max_steps:
            raise AgentEnds(AgentStop.MAX_STEPS)  # with this call open, for an extension to finish
        told = prompts.render("assignment", assignment=orchestrated.next_assignment(thread))
        return ToolResult(f"Reported.\n\n{told}")
