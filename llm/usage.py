"""A usage is what one model call read and wrote, as its provider counted it."""

from dataclasses import dataclass
from decimal import Decimal

from llm.prices import Price


@dataclass(frozen=True)
class Usage:
    """`input_tokens` includes the cached and the cache-write tokens."""

    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0

    def cost(self, price: Price | None) -> Decimal:
        if price is None:
            return Decimal(0)
        fresh = self.input_tokens - self.cached_tokens - self.cache_write_tokens
        bill = (
            (fresh, price.input),
            (self.cached_tokens, price.cached_input),
            (self.cache_write_tokens, price.cache_write),
            (self.output_tokens, price.output),
        )
        plain = price.input or 0
        total = sum(n * Decimal(str(plain if rate is None else rate)) for n, rate in bill)
        return Decimal(total) / 1_000_000

    def most_cost(self, price: Price | None) -> Decimal:
        """Give the cost of these tokens if all the input is billed at its dearest rate."""
        return max(
            Usage(self.input_tokens, 0, written, self.output_tokens).cost(price)
            for written in (0, self.input_tokens)
        )


def usage_of(usage: object) -> Usage | None:
    """Read the `usage` of a reply on any wire. Return None if it counts no input."""
    if not isinstance(usage, dict):
        return None
    read, written = (
        ("prompt_tokens", "completion_tokens")
        if "prompt_tokens" in usage
        else ("input_tokens", "output_tokens")
    )
    total_in = _count(usage, read)
    details = usage.get(f"{read}_details")
    cached = _count(details, "cached_tokens") or _count(usage, "prompt_cache_hit_tokens")
    stored = _count(details, "cache_write_tokens")
    if read == "input_tokens" and not details:  # Anthropic counts the three kinds apart.
        cached = _count(usage, "cache_read_input_tokens")
        stored = _count(usage, "cache_creation_input_tokens")
        total_in += cached + stored
    if not total_in:
        return None
    cached = min(cached, total_in)
    # Gemini counts thinking in the total alone.
    out = max(_count(usage, written), _count(usage, "total_tokens") - total_in)
    return Usage(total_in, cached, min(stored, total_in - cached), out)


def _count(table: object, name: str) -> int:
    value = table.get(name) if isinstance(table, dict) else None
    return int(value) if isinstance(value, int | float) and 0 < value < 1e10 else 0
