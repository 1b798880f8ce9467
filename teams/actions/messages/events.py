"""Events tell open pages that something changed.

A page is then sent what is newer than its cursor. So events can be merged or lost, as they are
while Redis is down, and no page ends up wrong. One that tells of a post only brings it sooner.
"""

import asyncio
import logging
from functools import cache

from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction
from redis.asyncio import Redis

from llm.eventloop import shared_loop
from teams.models import Agent

logger = logging.getLogger(__name__)

MERGE_SECONDS = 0.05
EXPERIMENTS = "experiments"  # the group of the list of runs

_unsent: dict[str, bool] = {}  # whether each group has a new post; touched on the event loop only
_sender: asyncio.Task[None] | None = None


def group(kind: str, pk: int) -> str:
    """Name the Channels group of the pages on one "experiment", "team" or "agent"."""
    return f"{kind}.{pk}"


def changed(*groups: str) -> None:
    """Send {"type": "changed"} to the groups once the transaction commits, without blocking."""
    transaction.on_commit(lambda: shared_loop().call_soon_threadsafe(_queue, groups))


def posted(team_id: int) -> None:
    groups = (group("team", team_id),)
    transaction.on_commit(lambda: shared_loop().call_soon_threadsafe(_queue, groups, True))


def agent_changed(agent: Agent) -> None:
    changed(
        group("agent", agent.pk),
        group("team", agent.team_id),
        group("experiment", agent.team.experiment_id),
    )


def experiment_changed(experiment_id: int) -> None:
    changed(group("experiment", experiment_id), EXPERIMENTS)


def _queue(groups: tuple[str, ...], has_post: bool = False) -> None:
    global _sender
    for name in groups:
        _unsent[name] = has_post or _unsent.get(name, False)
    if _sender is None or _sender.done():
        _sender = asyncio.create_task(_send())


async def _send() -> None:
    layer = get_channel_layer()
    while _unsent:
        batch = dict(_unsent)
        _unsent.clear()
        try:
            for name in await _watched(list(batch)):
                await layer.group_send(name, {"type": "changed", "has_post": batch[name]})
        except Exception as error:
            logger.info("Page events were dropped: %s", error)
        await asyncio.sleep(MERGE_SECONDS)


async def _watched(groups: list[str]) -> list[str]:
    """Those with a page open. One that opens later is sent what is committed by now anyway."""
    counts = await _redis().pubsub_numsub(*(f"asgi__group__{name}" for name in groups))
    return [name for name, (_, pages) in zip(groups, counts, strict=True) if pages]


@cache
def _redis() -> Redis:
    client: Redis = Redis.from_url(settings.PAT_REDIS_URL)
    return client
