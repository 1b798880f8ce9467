"""An agent works on its solution, and hands it in, with these tools."""

import logging
from contextlib import suppress
from typing import ClassVar

from pydantic import Field

from inputs.text import storable_text
from sandbox.files import File, FilesError
from sandbox.protocol import Ending, Limits, Outcome, SandboxError
from teams.actions.scoring import submissions
from teams.models import AgentStop, Submission, ToolResult
from teams.models.submissions import UNSCORED
from teams.runtime.agent.thread import AgentEnds, Leaving
from teams.runtime.tools.tool import BadCall, CallSite, Tool
from verifiers import packages
from verifiers.verdict import Verdict

logger = logging.getLogger(__name__)

DEFAULT_TIMEOUT = 120
MAX_TIMEOUT = 3_600
MAX_FILE_CHARACTERS = 5_000_000
MAX_NOTE = 2_000
SAVED = "Saved. There is no verdict: only the files in /workspace at the end are scored."


class Shell(Tool):
    """Run a bash command in /workspace, in your sandbox, which has no network.

    Files last between commands. Processes, variables and the current folder do not.
    """

    name: ClassVar[str] = "shell"
    repeatable: ClassVar[bool] = False

    command: str = Field(description="The bash command.")
    timeout: float = Field(
        DEFAULT_TIMEOUT,
        gt=0,
        description=f"In seconds: {DEFAULT_TIMEOUT} by default, {MAX_TIMEOUT} at most.",
    )

    def run(self, site: CallSite) -> ToolResult:
        timeout = min(self.timeout, MAX_TIMEOUT)
        try:
            outcome = site.workspace.run(self.command, timeout, self.wanted(site))
        except SandboxError as error:
            with suppress(Leaving):  # the command has begun, so it must get a result
                site.workspace.run("true", DEFAULT_TIMEOUT)  # if this fails too, the agent is lost
            logger.warning(
                "A command of agent %s failed: %s", site.workspace.thread.agent.pk, error
            )
            outcome = Outcome(Ending.CANCELLED, None, "", "", 0)
        remark = _remark(outcome, timeout, site.workspace.limits)
        text = "\n".join(part for part in (outcome.output.rstrip("\n"), remark) if part)
        return ToolResult(text or "[no output]", failed=outcome.exit_code != 0)

    def wanted(self, site: CallSite) -> list[str]:
        return []


class ShellWithResources(Shell):
    """Run a bash command in /workspace, in your sandbox, which has no network.

    Files last between commands. Processes, variables and the current folder do not.
    """

    resources: list[str] = Field(
        [],
        max_length=8,
        description="To hold alone while it runs. The wait is outside its timeout.",
    )

    def wanted(self, site: CallSite) -> list[str]:
        offered = site.workspace.problem.config.agent.resources
        if not set(self.resources) <= set(offered):
            raise BadCall(f"The resources that you may ask for are: {', '.join(offered)}.")
        return self.resources


class Install(Tool):
    """Add a package from PyPI, for your commands and for your solution when it is scored."""

    name: ClassVar[str] = "install"

    package: str = Field(max_length=200, description='Such as "networkx" or "networkx==3.4".')

    def run(self, site: CallSite) -> ToolResult:
        workspace, config = site.workspace, site.workspace.problem.config.environment
        before = packages.pins_in(workspace.folder).get(packages.PINS_FILE, File(b"")).content
        pins = workspace.aside(
            lambda: packages.added(config, before, self.package, workspace.environment)
        )
        workspace.write({packages.PINS_FILE: File(pins)})
        try:
            workspace.command("", 0)  # fetches them
        except FilesError:
            workspace.write({packages.PINS_FILE: File(before)})
            raise
        added = " ".join(pins.decode().split()) or "nothing, as it was there already"
        return ToolResult(f"Installed. {packages.PINS_FILE} now pins {added}.")


def _remark(outcome: Outcome, timeout: float, limits: Limits) -> str:
    if outcome.ending is Ending.EXITED:
        return f"[exit status {outcome.exit_code}]" if outcome.exit_code else ""
    cause = {
        Ending.TIMEOUT: f"it timed out after {timeout:g} s",
        Ending.MEMORY: f"it used more than {limits.memory / 1e6:,.0f} MB of memory",
        Ending.PROCESSES: f"it ran more than {limits.processes} processes and threads",
        Ending.DISK: f"/workspace is over its limit of {limits.disk / 1e6:,.0f} MB; delete files",
        Ending.OUTPUT: "it printed too much",
        Ending.CANCELLED: "the run was interrupted, and the command may have done part of its work",
    }
    return f"[killed: {cause[outcome.ending]}]"


class WriteFile(Tool):
    """Write a text file in /workspace, replacing any that is there."""

    name: ClassVar[str] = "write_file"

    path: str = Field(description="Relative to /workspace. Missing folders are made.")
    content: str = Field(description="The whole file.")

    def run(self, site: CallSite) -> ToolResult:
        if len(self.content) > MAX_FILE_CHARACTERS:
            return ToolResult(f"The limit is {MAX_FILE_CHARACTERS:,} characters.", failed=True)
        content = self.content.encode(errors="replace")
        path = self.path.removeprefix("/workspace/")
        site.workspace.write({path: File(content)})
        return ToolResult(f"Wrote {len(content):,} bytes to {path}.")


class Submit(Tool):
    """Hand in the solution files as they are now. Your instructions say how they are scored."""

    name: ClassVar[str] = "submit"

    note: str = Field("", description="One line on what you changed.")

    def run(self, site: CallSite) -> ToolResult:
        thread = site.workspace.thread
        place = {"step_number": site.step_number, "call_index": site.index}
        mine = Submission.objects.filter(agent=thread.agent, **place)
        if not mine.exists():
            note = storable_text(self.note[:MAX_NOTE])
            try:
                files = site.workspace.solution()
                submissions.hand_in(thread.lease, site.step_number, site.index, files, note)
            except submissions.TooLate:
                raise AgentEnds(AgentStop.TIME_LIMIT) from None
            except submissions.TooOften as refusal:
                return ToolResult(str(refusal), failed=True)
        scored = thread.wait_for(mine.exclude(verdict="").select_related("agent").first)
        if scored.verdict == UNSCORED:
            return ToolResult(SAVED, data={"submission": scored.pk})
        data = {"submission": scored.pk, "verdict": scored.verdict, "score": scored.score}
        return ToolResult(_verdict(scored), failed=scored.score is None, data=data)


def _verdict(submission: Submission) -> str:
    best = submission.agent.best_score
    report = "You have no valid score yet." if best is None else f"Your best is {best!r}."
    if submission.verdict == Verdict.ERROR:
        # A scorer's crash can quote its private data, so only people see the details.
        return f"error: the scorer failed, which does not count against you. {report}"
    outcome = "invalid." if submission.score is None else f"valid: score {submission.score!r}."
    return f"{outcome} {report}\n{submission.feedback}".strip()
