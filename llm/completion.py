"""A completion is what a model answered to one request, whichever wire carried it."""

from dataclasses import dataclass, field
from decimal import Decimal

from llm.model import Price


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


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # as the model wrote them, so not always JSON


@dataclass(frozen=True)
class Completion:
    text: str = ""
    reasoning: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    wire: str = ""  # the items to send back to the model, as JSON
    usage: Usage = field(default_factory=Usage)
    estimated: bool = False  # whether the usage is an estimate, because the model reported none
    cut_off: bool = False  # whether the reply reached the output limit
