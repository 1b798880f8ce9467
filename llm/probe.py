"""A probe makes a real call to find out whether a model can drive an agent."""

import json
import time
from dataclasses import dataclass
from decimal import Decimal

from llm.apis import Api, ToolCalls
from llm.client import Client
from llm.completion import Completion
from llm.errors import ErrorKind, ModelError
from llm.model import ModelSpec
from llm.usage import Usage
from llm.wires import open_wire

PROBE_SECONDS = 60  # for all attempts together
ATTEMPTS = 3
PAUSE = 0.4
LONGEST_RETRY_AFTER = 5
TEMPLATE_TOKENS = 512  # what a chat template may add to a request
REQUEST = "This is a connection test. Call the shell tool with the command: echo ready"
CONVERSATION = "pat-check"
SHELL_TOOL = {
    "name": "shell",
    "description": "Run a bash command.",
    "parameters": {
        "type": "object",
        "properties": {"command": {"type": "string", "description": "The bash command."}},
        "required": ["command"],
    },
}


@dataclass(frozen=True)
class Probe:
    ok: bool
    message: str
    seconds: float
    cost: Decimal = Decimal(0)  # the cost of all its calls, or an upper bound if that is unknown


def most_cost(model: ModelSpec) -> Decimal:
    """Give the most that one of a probe's calls can cost."""
    tokens = len(_body(model)) + TEMPLATE_TOKENS  # no token is shorter than a byte
    return Usage(tokens, output_tokens=model.output_limit).most_cost(model.price)


def probe(model: ModelSpec, key: str, budget: Decimal | None = None) -> Probe:
    """Ask the model for one tool call, and don't run it. No retry may pass the budget.

    The result's message gives the remedy for a failure, and never holds the key.
    """
    wire = open_wire(model, [SHELL_TOOL], CONVERSATION)
    body, most = _body(model), most_cost(model)
    began = time.monotonic()
    cost = Decimal(0)
    client = Client(model, key)
    try:
        for attempt in range(1, ATTEMPTS + 1):
            timeout = min(model.timeout, round(began + PROBE_SECONDS - time.monotonic()))
            outcome: Completion | ModelError
            try:
                outcome = wire.parse(client.post(wire.path, body, timeout).result(), 0)
            except ModelError as error:
                outcome = error
            cost += _cost(outcome, model, most)
            pause = _pause_before_retry(outcome, time.monotonic() - began)
            if (
                pause is None
                or attempt == ATTEMPTS
                or (budget is not None and cost + most > budget)
            ):
                break
            time.sleep(pause)
    finally:
        client.close()
    ok = isinstance(outcome, Completion) and bool(outcome.calls)
    return Probe(ok, _message(outcome, model), time.monotonic() - began, cost)


def _body(model: ModelSpec) -> bytes:
    wire = open_wire(model, [SHELL_TOOL], CONVERSATION)
    return wire.body([json.dumps(wire.user(REQUEST))])


def _cost(outcome: Completion | ModelError, model: ModelSpec, most: Decimal) -> Decimal:
    if isinstance(outcome, Completion) and not outcome.estimated:
        return outcome.usage.cost(model.price)
    if isinstance(outcome, ModelError) and not outcome.billed:
        return Decimal(0)
    return most


def _pause_before_retry(outcome: Completion | ModelError, elapsed: float) -> float | None:
    """Return the seconds to wait before a retry, or None if a retry is useless or too slow."""
    if elapsed > PROBE_SECONDS / 2:
        return None
    if isinstance(outcome, Completion):
        return None if outcome.calls else 0
    if outcome.kind == ErrorKind.UNREACHABLE and elapsed > 2:
        return None
    soon = outcome.kind.transient and outcome.retry_after <= LONGEST_RETRY_AFTER
    return max(outcome.retry_after, PAUSE) if soon else None


def _message(outcome: Completion | ModelError, model: ModelSpec) -> str:
    if isinstance(outcome, ModelError):
        if outcome.kind == ErrorKind.NOT_FOUND and model.api == Api.RESPONSES:
            return (
                f'{outcome} If the server has no Responses API, set api = "chat". '
                "The codex harness can't use such a server."
            )
        return str(outcome)
    if outcome.calls:
        return f"{model.name} answered with a tool call."
    if outcome.cut_off:
        return (
            f"The reply reached its limit of {model.output_limit:,} tokens before any tool call. "
            "Raise max_output_tokens, or lower the reasoning effort in params."
        )
    if model.tool_calls == ToolCalls.JSON:
        return (
            "The model answered, but not with a tool call in JSON. Use a server that enforces "
            'a JSON schema, or set tool_calls = "native" if it has tool calling.'
        )
    return (
        "The model answered, but called no tool. Turn on the server's tool calling, "
        'or set tool_calls = "json".'
    )
