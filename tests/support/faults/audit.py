"""The audit compares what pat stored with the model server's own log."""

import json
from collections import Counter
from itertools import pairwise

from inputs.quantities import format_duration
from tests.support.faults.model import digests

# A clock runs on for 3 s after its last tick. The rest allows for when the trial looked.
MOST_CHARGED = 3 + 1.5


def findings(trial):
    """Return a sentence for each promise that the trial's record breaks."""
    found = [*_money(trial), *_contexts(trial), *_clocks(trial)]
    replies = Counter(step["text"] for agent in trial.record.agents for step in agent.steps)
    found += [f"Reply {mark} is recorded {n} times" for mark, n in replies.items() if n > 1]
    for agent in trial.record.agents:
        faults = [*_steps(agent, trial.log), *_effects(agent), *_workspace(agent)]
        if agent.stop_reason != "stopped":
            faults.append(f"ended with {agent.stop_reason!r}: {agent.detail}")
        found += [f"Agent {agent.id} {fault}" for fault in faults]
    return found


def recovery_seconds(trial, incident):
    """Return the seconds from the system's return until the last agent has taken a step."""
    return max(
        next((step["time"] for step in agent.steps if step["time"] > incident.back), float("inf"))
        - incident.back
        for agent in trial.record.agents
    )


def charged_seconds(trial, incident):
    """Return the most that any team's clock ran beyond the time that the system was up."""
    over = incident.began + incident.down_for
    charges = [0]
    for agent in trial.record.agents:
        before = [step for step in agent.steps if step["time"] < incident.began][-1:]
        after = [step for step in agent.steps if step["time"] > over][:1]
        for first, second in pairwise(before + after):
            up = second["time"] - first["time"] - incident.down_for
            charges.append(second["at"] - first["at"] - up)
    return max(charges)


def _money(trial):
    record = trial.record
    if record.cost < trial.bill - 1e-6:
        yield f"The cost is ${record.cost:.6f}, below the bill of ${trial.bill:.6f}"
    if abs(record.cost - sum(agent.cost for agent in record.agents)) > 1e-6:
        yield "The experiment's cost is not the sum of its agents'"


def _clocks(trial):
    for incident in trial.incidents:
        if incident.down_for and (charged := charged_seconds(trial, incident)) > MOST_CHARGED:
            yield f"A team was charged {charged:.1f} s of downtime ({incident.fault})"


def _contexts(trial):
    """Check every request's context, even that of a request that never became a step."""
    known = {context for agent in trial.record.agents for context in _histories(agent)}
    for mark, exchange in trial.log.items():
        if exchange.context not in known:
            yield f"Request {mark} had a context that is no agent's history"


def _histories(agent):
    """Return the digest of the context that each step, and the next one, should have had."""
    messages = [{"role": "user", "content": agent.prompt}]
    ends = [0]
    for step in agent.steps:
        messages += json.loads(step["wire"])
        for call, result in zip(step["calls"], step["results"], strict=False):
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result["text"]})
        if step["results"]:
            left = max(round(step["results"][-1]["time_left"]), 1)
            messages[-1]["content"] += f"\n[{format_duration(left)} left]"
        if step["notice"]:
            messages.append({"role": "user", "content": step["notice"]})
        ends.append(len(messages) - 1)
    every = list(digests(messages))
    return [every[end] for end in ends]


def _steps(agent, log):
    if [step["number"] for step in agent.steps] != list(range(1, len(agent.steps) + 1)):
        yield "has a gap in its steps"
    for step, history in zip(agent.steps, _histories(agent), strict=False):
        exchange = log.get(int(step["text"] or 0))
        if exchange is None or json.loads(step["wire"]) != [exchange.reply]:
            yield f"has a step {step['number']} that the server never sent"
        elif exchange.context != history:
            yield f"took step {step['number']} with a context other than its history"
    for step in agent.steps[:-1]:
        if len(step["results"]) != len(step["calls"]):
            yield f"has no result for a call of step {step['number']}"


def uses(agent, tool):
    """Return the mark, arguments and result of each of the agent's calls to a tool."""
    return [
        (step["text"], json.loads(call["arguments"]), result)
        for step in agent.steps
        for call, result in zip(step["calls"], step["results"], strict=False)
        if call["name"] == tool
    ]


def _effects(agent):
    if agent.posts != [mark for mark, _, _ in uses(agent, "forum_post")]:
        yield "has posts other than those that it asked for"
    if agent.reads != [arguments["number"] for _, arguments, _ in uses(agent, "forum_read")]:
        yield "has reads other than those that it asked for"
    # The score is the number in the file, so this also shows that the right file was scored.
    if agent.submissions != [(mark, "valid", int(mark)) for mark, _, _ in uses(agent, "submit")]:
        yield "has submissions or verdicts other than those that it asked for"


def _workspace(agent):
    """Check that each command ran once. An interrupted one may not have run at all."""
    commands = uses(agent, "shell")
    left = Counter(agent.marks)
    for mark, _, result in commands:
        if left[mark] > 1:
            yield f"ran command {mark} twice"
        elif not left[mark] and not result["failed"]:
            yield f"lost what command {mark} wrote"
        elif result["failed"] and "interrupted" not in result["text"]:
            yield f"had command {mark} fail: {result['text']}"
    for mark in left.keys() - {mark for mark, _, _ in commands}:
        yield f"ran command {mark}, which is not in its record"
