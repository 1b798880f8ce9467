"""This package runs an agent's tools. A mistake becomes a short result, and the agent goes on."""

import json
import time
from dataclasses import replace
from typing import Any

from forum.actions import ForumError
from inputs.faults import InputError
from inputs.schemas import validate
from llm.arguments import UnreadableArguments, fitted, read_arguments
from llm.completion import ToolCall
from sandbox.files import FilesError
from teams.actions.messages.assignments import Refused
from teams.models import Agent, Step, ToolResult
from teams.queries.problems import unpacked
from teams.runtime.tools.files import EditFile, WriteFile
from teams.runtime.tools.forum import ForumList, ForumPost, ForumRead, with_unread_count
from teams.runtime.tools.orchestrated import Assign, Report, WaitForReports
from teams.runtime.tools.shell import Job, Shell, ShellWithResources
from teams.runtime.tools.tool import BadCall, CallSite, Tool
from teams.runtime.tools.work import Install, Submit
from teams.runtime.workspaces.workspace import Workspace
from verifiers.config import WORKSPACE

MAX_CALLS = 64  # in one reply
MAX_COMPLAINT = 600
INTERRUPTED = (
    "[interrupted: the system restarted. The command may have run in part, in full or not at all, "
    "and was not run again. Check your files before you repeat it]"
)


def offered(agent: Agent) -> list[type[Tool]]:
    arm, problem = agent.team.arm, unpacked(agent.team.experiment.problem).config
    shell = ShellWithResources if problem.agent.resources else Shell
    own: list[type[Tool]] = [shell, Job, WriteFile, EditFile]
    if problem.environment.allow_install:
        own.append(Install)
    if agent.is_lead:
        return [*own, Assign, WaitForReports]
    if arm.orchestrated:
        return [*own, Submit, Report]
    return [*own, Submit, ForumPost, ForumList, ForumRead] if arm.has_forum else [*own, Submit]


def offered_to_a_program(agent: Agent) -> list[type[Tool]]:
    """Leave out what a command-line agent has of its own. Only our shell can hold a resource."""
    tools = offered(agent)
    its_own = (Shell, Job, WriteFile, EditFile) if Shell in tools else (WriteFile, EditFile)
    return [tool for tool in tools if tool not in its_own]


def definitions(agent: Agent, tools: list[type[Tool]]) -> list[dict[str, Any]]:
    """Return what the model is told of these tools, with the path of this agent's workspace."""
    path = unpacked(agent.team.experiment.problem).config.workspace
    text = json.dumps([tool.definition() for tool in tools])
    return list(json.loads(text.replace(WORKSPACE, json.dumps(path)[1:-1])))


def run(workspace: Workspace, step: Step, index: int, *, interrupted: bool) -> ToolResult:
    """Run one call of a step. `interrupted` says that an earlier worker may have begun it."""
    began = time.monotonic()
    try:
        if index >= MAX_CALLS:
            raise BadCall(f"Not run: a reply may hold {MAX_CALLS} calls at most.")
        tool = parse(ToolCall(**step.calls[index]), offered(workspace.thread.agent))
        if interrupted and not tool.repeatable:
            raise BadCall(INTERRUPTED)
        result = tool.run(CallSite(workspace, step.number, index))
    except (BadCall, FilesError, ForumError, Refused) as error:
        result = ToolResult(str(error)[:MAX_COMPLAINT], failed=True)
    result = workspace.jobs.with_news(result)
    workspace.thread.leave_if_evicted()
    result = with_unread_count(result, workspace.thread.lease)
    return replace(result, seconds=time.monotonic() - began, time_left=workspace.thread.time_left)


def parse(call: ToolCall, tools: list[type[Tool]]) -> Tool:
    """Return the tool that the call names, with its arguments, or raise BadCall."""
    by_name = {tool.name: tool for tool in tools}
    if call.name not in by_name:
        raise BadCall(f"Unknown tool {call.name[:60]!r}. The tools are: {', '.join(by_name)}.")
    tool = by_name[call.name]
    try:
        arguments = read_arguments(call.arguments)
        return validate(tool, fitted(arguments, tool.definition()["parameters"]))
    except UnreadableArguments as error:
        raise BadCall(f"The arguments of {call.name} {error}.") from None
    except InputError as error:
        raise BadCall(f"Wrong arguments for {call.name}. {error}") from None
