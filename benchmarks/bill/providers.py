"""Each mock provider counts and bills a call by its own rules. None uses any code of pat's.

Rates are in dollars per million tokens, as they were listed in December 2026.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction

from benchmarks.bill import streams
from benchmarks.bill.caches import AutomaticCache, Item, MarkedCache, Reading
from benchmarks.bill.streams import Reply


@dataclass(frozen=True)
class Answer:
    events: Iterable[Item]
    reading: Reading
    dollars: Fraction
    dearer: bool  # whether it met the rates for a long context, a peak hour or a dearer host


class Provider(ABC):
    """`models` are the settings of the run's two arms, which give no prices."""

    models: tuple[Item, Item]

    @abstractmethod
    def answer(self, request: Item, reply: Reply, now: float) -> Answer:
        """Bill the call. `now` is on the clock of the provider's cache."""


def _priced(*parts: tuple[int | Fraction, str]) -> Fraction:
    return sum((count * Fraction(rate) for count, rate in parts), Fraction()) / 1_000_000


def _marked_blocks(request: Item) -> list[Item]:
    blocks = [*request["tools"], {key: request.get(key) for key in ("thinking", "tool_choice")}]
    for message in request["messages"]:
        content = message["content"]
        parts = content if isinstance(content, list) else [message]
        blocks += [part | {"role": message["role"]} for part in parts]
    return blocks


def _sonnet(reading: Reading, output: int) -> tuple[Fraction, bool]:
    long = reading.total > 200_000
    weighted = (
        reading.fresh
        + reading.cached * Fraction("0.1")
        + reading.written_5m * Fraction("1.25")
        + reading.written_1h * 2
    )
    return _priced((weighted, "6" if long else "3"), (output, "22.5" if long else "15")), long


def _chat_usage(reading: Reading, output: int, **more: object) -> Item:
    counts = {"prompt_tokens": reading.total, "completion_tokens": output}
    return counts | {"total_tokens": reading.total + output} | more


class Anthropic(Provider):
    _SONNET = {"provider": "anthropic", "name": "claude-sonnet-4-5", "context_window": 300_000}
    models = (_SONNET, _SONNET | {"params": {"cache_control": {"type": "ephemeral", "ttl": "1h"}}})

    def __init__(self) -> None:
        self._cache = MarkedCache()

    def answer(self, request: Item, reply: Reply, now: float) -> Answer:
        reading = self._cache.read(_marked_blocks(request), now)
        usage = {
            "input_tokens": reading.fresh,
            "cache_read_input_tokens": reading.cached,
            "cache_creation_input_tokens": reading.written_5m + reading.written_1h,
            "cache_creation": {
                "ephemeral_5m_input_tokens": reading.written_5m,
                "ephemeral_1h_input_tokens": reading.written_1h,
            },
            "service_tier": "standard",
        }
        return Answer(streams.messages(reply, usage), reading, *_sonnet(reading, reply.output))


class OpenAI(Provider):
    """A request for the flex tier is served by the standard one now and then."""

    _GPT = {"provider": "openai", "name": "gpt-5.4", "context_window": 400_000}
    models = (_GPT, _GPT | {"params": {"service_tier": "flex"}})
    _RATES = {
        ("default", False): ("2.5", "0.25", "15"),
        ("default", True): ("5", "0.5", "22.5"),
        ("flex", False): ("1.25", "0.13", "7.5"),
        ("flex", True): ("2.5", "0.25", "11.25"),
    }

    def __init__(self) -> None:
        self._cache = AutomaticCache(shortest=1_024, unit=128, life=600)

    def answer(self, request: Item, reply: Reply, now: float) -> Answer:
        reading = self._cache.read([*request["tools"], *request["input"]], now)
        tier = request.get("service_tier", "default") if reply.number % 7 else "default"
        long = reading.total > 272_000
        counts = (reading.fresh, reading.cached, reply.output)
        dollars = _priced(*zip(counts, self._RATES[tier, long], strict=True))
        usage = {
            "input_tokens": reading.total,
            "input_tokens_details": {"cached_tokens": reading.cached},
            "output_tokens": reply.output,
            "output_tokens_details": {"reasoning_tokens": reply.thinking},
            "total_tokens": reading.total + reply.output,
        }
        return Answer(streams.responses(reply, usage, tier), reading, dollars, long)


class Gemini(Provider):
    """Thinking is billed as output, but counted only in the total."""

    _PRO = {"provider": "gemini", "name": "gemini-3.1-pro-preview", "context_window": 300_000}
    models = (_PRO, _PRO)

    def __init__(self) -> None:
        self._cache = AutomaticCache(shortest=4_096, unit=1, life=300)

    def answer(self, request: Item, reply: Reply, now: float) -> Answer:
        reading = self._cache.read([*request["tools"], *request["messages"]], now)
        long = reading.total > 200_000
        rates = ("4", "0.4", "18") if long else ("2", "0.2", "12")
        dollars = _priced(*zip((reading.fresh, reading.cached, reply.output), rates, strict=True))
        details = {"cached_tokens": reading.cached}
        usage = _chat_usage(
            reading, reply.output, completion_tokens=reply.shown, prompt_tokens_details=details
        )
        return Answer(streams.chat(reply, usage), reading, dollars, long)


class DeepSeek(Provider):
    """Its rates double in two windows of the day, on the real clock."""

    _PRO = {"provider": "deepseek", "name": "deepseek-v4-pro", "context_window": 128_000}
    models = (_PRO, _PRO)

    def __init__(self) -> None:
        self._cache = AutomaticCache(shortest=64, unit=64, life=7_200)

    def answer(self, request: Item, reply: Reply, now: float) -> Answer:
        reading = self._cache.read([*request["tools"], *request["messages"]], now)
        peak = datetime.now(UTC).hour in (1, 2, 3, 6, 7, 8, 9)
        dollars = _priced(
            (reading.fresh, "0.66"), (reading.cached, "0.022"), (reply.output, "1.98")
        )
        usage = _chat_usage(
            reading,
            reply.output,
            prompt_cache_hit_tokens=reading.cached,
            prompt_cache_miss_tokens=reading.fresh,
        )
        return Answer(streams.chat(reply, usage), reading, dollars * (2 if peak else 1), peak)


class OpenRouter(Provider):
    """A third of the calls go to a host that costs 10% more, which only the reported cost shows.

    The second arm has its own key at the host, and so pays OpenRouter only a fee of 5%.
    """

    _SONNET = {
        "provider": "openrouter",
        "name": "anthropic/claude-sonnet-4.5",
        "context_window": 128_000,
    }
    models = (_SONNET, _SONNET | {"params": {"provider": {"only": ["anthropic"]}}})

    def __init__(self) -> None:
        self._cache = MarkedCache()

    def answer(self, request: Item, reply: Reply, now: float) -> Answer:
        blocks = _marked_blocks(request)
        if "cache_control" in request:
            blocks[-1]["cache_control"] = request["cache_control"]
        reading = self._cache.read(blocks, now)
        own_key, dearer = "provider" in request, reply.number % 3 == 0
        upstream = _sonnet(reading, reply.output)[0] * Fraction("1.1" if dearer else "1")
        credits = upstream / 20 if own_key else upstream
        details = {"cached_tokens": reading.cached, "cache_write_tokens": reading.written_5m}
        usage = _chat_usage(
            reading,
            reply.output,
            prompt_tokens_details=details,
            cost=float(credits),
            is_byok=own_key,
            cost_details={"upstream_inference_cost": float(upstream)},
        )
        dollars = credits + upstream if own_key else credits
        return Answer(streams.chat(reply, usage), reading, dollars, dearer)


PROVIDERS: dict[str, type[Provider]] = {
    kind.__name__.lower(): kind for kind in (Anthropic, OpenAI, Gemini, DeepSeek, OpenRouter)
}
