"""A long request shows whether a server reads all of a context, and whether it caches it."""

import itertools
import secrets
import time
from decimal import Decimal
from typing import NamedTuple

from llm.completion import Completion
from llm.errors import ErrorKind, ModelError
from llm.model import ModelSpec
from llm.pricing import tariff_of
from llm.probe import tool_call
from llm.probe.calls import Calls, Outcome, Request, reported_usage
from llm.usage import Usage

SECONDS = 30  # for each call
FILLER = ("water", "house", "light", "table", "river", "music", "paper")  # each is a token
FEWEST_WORDS = 1_500  # Few servers cache less.
# Some models cache nothing below 4,096 tokens. Ollama keeps that many, or 32,768 on a large GPU.
WORDS = 6_000
MOST_WORDS = 40_000
SHARE_OF_WINDOW = 0.6
SHARE_OF_BUDGET = Decimal("0.25")  # for the most that these calls can cost
OUTPUT_TOKENS = 64  # Only the server's count matters, and not the reply.
CACHE_FILLS_IN = 3  # seconds, at a hosted service


class Findings(NamedTuple):
    cut: str = ""  # why the model can't be used, if the server cuts its context
    warning: str = ""


def examine(calls: Calls, first: Completion) -> Findings:
    """Send a long request twice, and then a longer one, as far as time and money allow."""
    model = calls.model
    if first.estimated:
        return Findings(
            warning="The server reports no usage. Each call will be recorded at the most that "
            "it can have cost, and pat can't tell whether the server cuts long contexts."
        )
    fitting = int((model.context_window - model.output_limit) * SHARE_OF_WINDOW)
    words = min(fitting, WORDS)
    if words < FEWEST_WORDS:
        return Findings()
    if calls.budget is not None:
        calls.budget = calls.cost + (calls.budget - calls.cost) * SHARE_OF_BUDGET
    request, began = _request(model, words), time.monotonic()
    outcome = _send(calls, request)
    if not (usage := reported_usage(outcome)):
        return Findings(
            warning=_smaller_window(outcome)
            or f"A request of {words:,} words failed, or was too slow or too dear to try, so "
            "pat can't tell whether the server cuts or caches long contexts."
        )
    in_time = int(words * SECONDS / 2 / (time.monotonic() - began))
    if cut := _cut(model, first.usage, usage, words):
        return Findings(cut)
    warning = _uncached(calls, request)
    more = min(fitting, MOST_WORDS, in_time)
    if more > words and _is_own_server(model):
        outcome = _send(calls, _request(model, more))
        if longer := reported_usage(outcome):
            return Findings(_cut(model, first.usage, longer, more), warning)
    return Findings(warning=f"{_smaller_window(outcome)} {warning}".strip())


def _request(model: ModelSpec, words: int) -> Request:
    """Build a request that is in no cache, since some servers count only what they had to read."""
    filler = " ".join(itertools.islice(itertools.cycle(FILLER), words))
    text = f"Skip the words of list {secrets.token_hex(4)}.\n{filler}\n{tool_call.REQUEST}"
    brief = model.model_copy(update={"max_output_tokens": OUTPUT_TOKENS, "reasoning": None})
    return Request(model if "thinking" in model.params else brief, text)


def _send(calls: Calls, request: Request) -> Outcome | None:
    """Try twice if the connection drops, as a server may close one just as it is used again."""
    outcome = calls.send(request, SECONDS) if calls.can_afford(request) else None
    dropped = isinstance(outcome, ModelError) and outcome.kind is ErrorKind.DROPPED
    return calls.send(request, SECONDS) if dropped and calls.can_afford(request) else outcome


def _smaller_window(outcome: Outcome | None) -> str:
    if not (isinstance(outcome, ModelError) and outcome.window):
        return ""
    return (
        f"The server's window is {outcome.window:,} tokens. Set context_window to that, or each "
        "agent will have to learn it from a refusal."
    )


def _cut(model: ModelSpec, short: Usage, long: Usage, words: int) -> str:
    """Explain a count below the number of words. One that does not grow at all proves nothing."""
    if not short.input_tokens < long.input_tokens < words:
        return ""
    return (
        f"The server silently cuts the context: of more than {words:,} tokens it read only "
        f"{long.input_tokens:,}, though context_window is {model.context_window:,}. "
        f"{model.profile.cut_remedy}"
    )


def _uncached(calls: Calls, request: Request) -> str:
    """Send the request again, and return a warning if none of it was read from a cache."""
    for pause in (0, CACHE_FILLS_IN) if calls.model.profile.hosts else (0,):
        time.sleep(pause)
        usage = reported_usage(_send(calls, request))
        if usage is None or usage.cached_tokens:
            return ""
    return (
        "The server reported no cached tokens for a repeated request. Without a cache, a long run "
        f"costs up to ten times as much. {calls.model.profile.cache_remedy}"
    )


def _is_own_server(model: ModelSpec) -> bool:
    """Tell whether a very long request is free, or goes to a server that the user runs."""
    by_token = tariff_of(model).cost(Usage(input_tokens=1)) > 0
    return not model.profile.hosts and (model.provider is not None or not by_token)
