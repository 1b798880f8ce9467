"""A usage is what one model call read and wrote, as its provider counted it."""

from dataclasses import dataclass, field
from decimal import Decimal

from llm.apis import Item, table

TOKEN_COUNTS = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens")
CALL_COUNTS = (*TOKEN_COUNTS, "cache_write_1h_tokens")  # in the order of a Usage's fields
MAX_COUNT = 1e10
MAX_REPORTED_COST = 10_000  # No call costs so many dollars, so such a figure is in another unit.
TICKS_PER_DOLLAR = 10**10


@dataclass(frozen=True)
class Usage:
    """`input_tokens` includes the cached and the cache-write tokens."""

    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    cache_write_1h_tokens: int = 0  # those of the cache-write tokens that are kept for an hour
    reported_cost: Decimal | None = None
    service: str | None = field(default=None, compare=False)  # the tier that served the call

    @property
    def counts(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in TOKEN_COUNTS}

    @property
    def by_rate(self) -> dict[str, int]:
        """Divide the tokens among the rates of a price, so that each token counts once."""
        return {
            "input": self.input_tokens - self.cached_tokens - self.cache_write_tokens,
            "cached_input": self.cached_tokens,
            "cache_write": self.cache_write_tokens - self.cache_write_1h_tokens,
            "cache_write_1h": self.cache_write_1h_tokens,
            "output": self.output_tokens,
        }


def usage_of(usage: object, service: object = None) -> Usage | None:
    """Read the `usage` of a reply, in any wire's shape or a mix of them.

    `service` is the reply's `service_tier`. This returns None if the usage counts no input.
    """
    if not isinstance(usage, dict):
        return None
    details = table(usage.get("input_tokens_details")) | table(usage.get("prompt_tokens_details"))
    lives = table(usage.get("cache_creation") or details.get("cache_creation_token_details"))
    for_an_hour = _count(lives, "ephemeral_1h_input_tokens")
    inner_read = _count(details, "cached_tokens") or _count(
        usage, "prompt_cache_hit_tokens", "cached_tokens"
    )
    inner_written = _count(
        details, "cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens"
    )
    read = max(inner_read, _count(usage, "cache_read_input_tokens"))
    written = max(
        inner_written,
        _count(usage, "cache_creation_input_tokens"),
        _count(lives, "ephemeral_5m_input_tokens") + for_an_hour,
    )
    stated = _count(usage, "prompt_tokens", "input_tokens")
    output = _count(usage, "completion_tokens", "output_tokens")
    total_in = _all_input(usage, stated, output, read + written, inner_read + inner_written)
    if not total_in:
        return None
    read = min(read, total_in)
    written = min(written, total_in - read)
    tier = usage.get("speed") or service or usage.get("service_tier")
    return Usage(
        input_tokens=total_in,
        cached_tokens=read,
        cache_write_tokens=written,
        # Gemini and xAI count thinking in the total alone.
        output_tokens=max(output, _count(usage, "total_tokens") - total_in),
        cache_write_1h_tokens=min(for_an_hour, written),
        reported_cost=_reported_cost(usage),
        service=tier if isinstance(tier, str) else None,
    )


def _all_input(usage: Item, stated: int, output: int, cache: int, in_details: int) -> int:
    """Count all the input. Anthropic states it without the cache's tokens, and OpenAI with them.

    A gateway that translates between the two may do either, so the numbers have to tell.
    """
    if not _count(usage, "cache_read_input_tokens", "cache_creation_input_tokens") and (
        cache == in_details
    ):
        return stated  # It has none of Anthropic's counts.
    apart = (
        stated < cache
        or _count(usage, "total_tokens") == stated + cache + output
        or not (in_details or _count(usage, "prompt_tokens"))
    )
    return stated + cache if apart else stated


def _reported_cost(usage: Item) -> Decimal | None:
    cost = usage.get("cost")
    ticks = _number(usage.get("cost_in_usd_ticks"))
    for dollars in (
        _number(cost),  # OpenRouter and LiteLLM
        _number(table(cost).get("total_cost")),  # Perplexity
        _number(usage.get("estimated_cost")),  # DeepInfra
        ticks and ticks / TICKS_PER_DOLLAR,  # xAI
    ):
        if dollars is not None:
            total = dollars + _upstream_cost(usage, dollars)
            return round(total, 12) if total < MAX_REPORTED_COST else None
    return None


def _upstream_cost(usage: Item, fee: Decimal) -> Decimal:
    """Give what a host bills to the user's own key. OpenRouter's `cost` is then only its fee."""
    upstream = _number(table(usage.get("cost_details")).get("upstream_inference_cost"))
    return upstream if upstream and usage.get("is_byok", upstream > fee) else Decimal(0)


def _number(value: object) -> Decimal | None:
    known = isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e18
    return Decimal(str(value)) if known else None


def _count(counts: Item, *names: str) -> int:
    """Return the first of these counts that is a plausible number above 0, or else 0."""
    values = (counts.get(name) for name in names)
    return next((int(n) for n in values if isinstance(n, int | float) and 0 < n < MAX_COUNT), 0)
