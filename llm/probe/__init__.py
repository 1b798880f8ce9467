"""A probe makes a few real calls to find out whether a model can drive an agent, and how well."""

import time
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal

from llm.completion import Completion
from llm.errors import ErrorKind, ModelError
from llm.model import ModelSpec
from llm.probe import long_request, tool_call
from llm.probe.calls import Calls


@dataclass(frozen=True)
class Probe:
    ok: bool
    message: str
    seconds: float  # of the tool call alone
    cost: Decimal = Decimal(0)  # the cost of all its calls, or an upper bound if that is unknown
    warning: str = ""  # what would make a run slower or dearer than it need be


def probe(model: ModelSpec, key: str, budget: Decimal | None = None) -> Probe:
    """Try the model. No call but the first may pass the budget.

    The result's message gives the remedy for a failure, and never holds the key.
    """
    began = time.monotonic()
    with closing(Calls(model, key, budget)) as calls:
        outcome = tool_call.ask(calls)
        seconds, message = time.monotonic() - began, tool_call.in_words(outcome, model)
        if isinstance(outcome, ModelError) and outcome.kind is ErrorKind.KEY and not key:
            message += (
                " None was sent: name its variable in api_key_env, or save it with the model."
            )
        if not (isinstance(outcome, Completion) and outcome.calls):
            return Probe(False, message, seconds, calls.cost)
        cut, warning = long_request.examine(calls, outcome)
        return Probe(not cut, cut or message, seconds, calls.cost, warning)
