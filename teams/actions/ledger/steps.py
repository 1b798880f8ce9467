"""These actions record steps. A reply is committed before its tools run, and then each result."""

import json
from dataclasses import asdict, dataclass

from django.db import transaction

from inputs.text import storable_text
from llm.completion import Completion, ToolCall
from llm.usage import TOKEN_COUNTS
from teams.actions.ledger import calls
from teams.actions.lifecycle.leases import Lease, fenced
from teams.models import Activity, Call, Step, ToolResult
from teams.models.steps import AWAITED, BEGUN
from teams.models.teams import CLOCK_SQL

_METERED = (*TOKEN_COUNTS, "cost")
_GIVEN = (
    *("number", "text", "reasoning", "notice", "wire", "compaction", "estimated", "seconds"),
    *(*_METERED, "cache_write_1h_tokens", "fault", "aside"),
)
_RECORD_REPLY = fenced(
    f"""
    step_count = %(number)s, drops = 0, activity = '{Activity.WORKING}',
    answered_at = CASE WHEN %(call)s::bigint IS NULL THEN answered_at
        ELSE statement_timestamp() END,
    model_seconds = model_seconds + %(seconds)s, wait_seconds = wait_seconds + %(waited)s,
    {", ".join(f"{column} = {column} + %({column})s" for column in _METERED)}""",
    f""",
    settled AS (
        DELETE FROM teams_call USING held WHERE teams_call.id = %(call)s RETURNING reserved
    ),
    charged AS (
        UPDATE teams_experiment
        SET cost = cost + %(cost)s, promised = promised - coalesce((TABLE settled), 0) FROM held
        WHERE teams_experiment.id = %(payer)s RETURNING calls_await_money
    )
    INSERT INTO teams_step (agent_id, at, created_at, calls, results, {", ".join(_GIVEN)})
    SELECT held.id, {CLOCK_SQL}, statement_timestamp(), %(calls)s::jsonb, '[]',
        {", ".join(f"%({column})s" for column in _GIVEN)}
    FROM held JOIN teams_team ON teams_team.id = held.team_id
    RETURNING id, at, created_at, (TABLE charged)""",
)
_RECORD_RESULT = fenced(
    f"activity = '{Activity.WORKING}'",
    """
    UPDATE teams_step SET results = %(results)s::jsonb FROM held WHERE teams_step.id = %(step)s
    RETURNING held.id""",
)


@dataclass(frozen=True)
class Reply(Completion):
    """A harness's reply is a completion, with what pat adds to make a step of it."""

    notice: str = ""
    compaction: bool = False
    aside: str = ""
    fault: str = ""
    seconds: float = 0
    waited: float = 0
    call: Call | None = None  # the reservation that it settles


def record_reply(lease: Lease, number: int, reply: Reply) -> Step:
    """Store the step, and replace its call's reservation by its cost."""
    tariff, usage = lease.agent.kind.tariff, reply.usage
    step = Step(
        agent=lease.agent,
        number=number,
        text=storable_text(reply.text),
        reasoning=storable_text(reply.reasoning),
        calls=[{k: storable_text(v) for k, v in vars(call).items()} for call in reply.calls],
        notice=reply.notice,
        wire=reply.wire,
        compaction=reply.compaction,
        aside=reply.aside,
        fault=reply.fault,
        estimated=reply.estimated,
        seconds=reply.seconds,
        cost=tariff.most_cost(usage) if reply.estimated else tariff.cost(usage),
        cache_write_1h_tokens=usage.cache_write_1h_tokens,
        **usage.counts,
    )
    step.pk, step.at, step.created_at, money_is_awaited = lease.write(
        _RECORD_REPLY,
        call=reply.call.pk if reply.call else None,  # a compaction may make no call
        payer=lease.agent.team.experiment_id if reply.call else None,
        waited=reply.waited,
        calls=json.dumps(step.calls),
        **{column: getattr(step, column) for column in _GIVEN},
    )
    if reply.call:
        calls.pass_on(lease.agent, money=money_is_awaited)
    return step


def record_result(lease: Lease, step: Step, result: ToolResult, index: int | None = None) -> None:
    """Add the result of the call at `index`, which is by default the step's next."""
    index = len(step.results) if index is None else index
    results = step.results + [vars(AWAITED)] * (index + 1 - len(step.results))
    results[index] = {**vars(result), "text": storable_text(result.text)}
    lease.write(_RECORD_RESULT, step=step.pk, results=json.dumps(results))
    step.results = results


def record_held_back(lease: Lease, step: Step, *, held: bool) -> None:
    """Record whether the step's next call waits unbegun, so that the next worker may run it."""
    if step.held_back != held:
        with transaction.atomic():
            lease.fence()
            step.held_back = held
            step.save(update_fields=["held_back"])


@transaction.atomic
def insert_call(lease: Lease, step: Step, call: ToolCall) -> None:
    """Make `call` the step's next, ahead of those that still wait for a result."""
    lease.fence(activity=Activity.WORKING)
    done, stored = len(step.results), {k: storable_text(v) for k, v in asdict(call).items()}
    calls = [*step.calls[:done], stored, *step.calls[done:]]
    Step.objects.filter(pk=step.pk).update(calls=calls)
    step.calls = calls


@transaction.atomic
def begin_call(lease: Lease, step: Step, index: int, call: ToolCall) -> None:
    """Record that pat runs the step's call at `index`, in the form that it has in `call`."""
    record_result(lease, step, BEGUN, index)
    step.calls[index] = {k: storable_text(v) for k, v in asdict(call).items()}
    step.save(update_fields=["calls"])


@transaction.atomic
def record_notice(lease: Lease, step: Step, notice: str) -> None:
    lease.fence(activity=Activity.WORKING)
    step.notice = storable_text(notice)
    step.save(update_fields=["notice"])
