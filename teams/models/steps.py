from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from django.db import models

from llm.completion import ToolCall
from teams.models.agents import Agent
from teams.models.columns import Billed, dollars
from teams.models.experiments import Experiment


@dataclass(frozen=True)
class ToolResult:
    text: str  # what the agent is told
    failed: bool = False
    data: dict[str, Any] = field(default_factory=dict)  # `submission`, `post`, `score`, ...
    seconds: float = 0
    time_left: float = 0


# A program's calls may end in any order. These hold the place of a result that is still to come.
AWAITED = ToolResult("", data={"pending": "awaited"})
BEGUN = ToolResult("", data={"pending": "begun"})  # pat itself is running the call


class Aside(models.TextChoices):
    """This says where a program's step was taken, if not in its main conversation."""

    SUB_AGENT = "sub_agent", "Sub-agent"
    SIDE_CALL = "side_call", "Side call"


class Step(Billed):
    """A step is one reply and the results of its tool calls, which arrive one by one."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="steps", db_index=False)
    number = models.PositiveIntegerField(help_text="From 1, without gaps.")
    at = models.FloatField(help_text="Seconds on the team's clock when the reply came.")
    created_at = models.DateTimeField(auto_now_add=True)
    text = models.TextField(blank=True)
    reasoning = models.TextField(blank=True)
    calls = models.JSONField(default=list)
    results = models.JSONField(default=list)
    notice = models.TextField(blank=True, help_text="What the harness says after the results.")
    # Text, as jsonb reorders keys and refuses NUL, and providers want their fields back unchanged.
    wire = models.TextField(blank=True, help_text="The reply as JSON, to send back.")
    compaction = models.BooleanField(default=False, help_text="The context starts anew here.")
    aside = models.CharField(max_length=16, choices=Aside, blank=True, default="", db_default="")
    fault = models.CharField(
        max_length=32,
        default="",
        db_default="",
        help_text="The error, if it stands in for a reply.",
    )
    estimated = models.BooleanField(default=False, help_text="The reply reported no usage.")
    seconds = models.FloatField(default=0, help_text="How long the model took.")
    held_back = models.BooleanField(
        default=False, db_default=False, help_text="The agent left before its next call began."
    )

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["agent", "number"], name="step_number")]
        indexes = [
            models.Index(
                fields=["agent"], condition=models.Q(estimated=True), name="step_estimated"
            ),
            models.Index(fields=["agent"], condition=~models.Q(fault=""), name="step_fault"),
            # A replay adds up an agent's steps from this alone, as their rows are large.
            models.Index(
                fields=["agent", "at"],
                include=["input_tokens", "cached_tokens", "output_tokens", "cost", "created_at"],
                name="step_by_then",
            ),
        ]

    @property
    def tool_calls(self) -> list[ToolCall]:
        return [ToolCall(**call) for call in self.calls]

    @property
    def tool_results(self) -> list[ToolResult]:
        return [ToolResult(**result) for result in self.results]

    @property
    def outcomes(self) -> list[tuple[ToolCall, ToolResult | None]]:
        """Pair each call with its result, or with None while it has none."""
        results = (None if "pending" in result.data else result for result in self.tool_results)
        return list(zip_longest(self.tool_calls, results))

    @property
    def complete(self) -> bool:
        return all(result for _, result in self.outcomes)


class CallState(models.TextChoices):
    WAITING = "waiting", "Waiting for money or for room at the model"
    OPEN = "open", "In flight"
    REFUSED = "refused", "Failed, and was not billed"
    LOST = "lost", "Got no usable reply, and may have been billed"
    CHARGED = "charged", "Failed, and was charged the usage that it reported"


_UNFUNDED = models.Q(state=CallState.WAITING, funded=False)
_AT_A_GATE = models.Q(state=CallState.WAITING, funded=True)


class Call(Billed):
    """This is a model call that has not become a step. An answered call is replaced by its step."""

    PENDING = (CallState.WAITING, CallState.OPEN)
    FAILED = (CallState.REFUSED, CallState.LOST, CallState.CHARGED)

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="calls")
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="calls")
    state = models.CharField(max_length=16, choices=CallState, db_index=True)
    gate = models.CharField(max_length=64, blank=True, help_text="Shared by calls to one model.")
    gate_width = models.PositiveIntegerField(null=True, help_text="Its max_concurrent_calls.")
    reserved = dollars()
    funded = models.BooleanField(
        default=True, db_default=True, help_text="It does not wait for money."
    )
    error_kind = models.CharField(max_length=32, blank=True)
    detail = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [
            models.Index(fields=["experiment", "id"], condition=_UNFUNDED, name="call_unfunded"),
            models.Index(fields=["gate", "id"], condition=_AT_A_GATE, name="call_at_gate"),
            models.Index(fields=["gate", "gate_width"], condition=_AT_A_GATE, name="call_width"),
            models.Index(
                fields=["gate"], condition=models.Q(state=CallState.OPEN), name="call_in_flight"
            ),
        ]
