"""These messages wake workers. One may be lost, as the reconciler sends it again."""

import logging
from collections.abc import Iterable
from uuid import UUID

import redis
from celery import current_app
from django.conf import settings
from django.db import connection, transaction
from kombu.entity import Exchange, Queue

from teams.models import Role

logger = logging.getLogger(__name__)

CHANNEL = "pat_workers"
EVERYONE = "*"


def run_agents(agent_ids: Iterable[int]) -> None:
    _send_after_commit("teams.run_agent", Role.AGENTS.value, [(pk,) for pk in agent_ids])


def pass_on(agent_id: int, declined: int, worker_id: UUID) -> None:
    """Offer the agent to that worker alone, and say how many have declined it."""
    _send_after_commit("teams.run_agent", own_queue(worker_id), [(agent_id, declined)])


def pass_on_evaluations(worker_id: UUID) -> None:
    """Wake that worker, for evaluations that the one which was woken can't take."""
    _send_after_commit("teams.evaluate", own_queue(worker_id), [(True,)])


def own_queue(worker_id: UUID) -> Queue:
    """Return the queue that only this worker reads. Undeclared, it leaves no key when empty."""
    name = f"worker-{worker_id}"
    return Queue(name, Exchange(name), routing_key=name, no_declare=True)


def evaluate(count: int = 1) -> None:
    _send_after_commit("teams.evaluate", Role.EVALUATIONS.value, [()] * count)


def has_backlog(queue: Role) -> bool:
    """Tell whether messages still wait in the queue. The answer is no if Redis can't say."""
    try:
        with redis.Redis.from_url(settings.PAT_REDIS_URL, socket_timeout=2) as queues:
            return bool(queues.llen(queue.value))
    except redis.RedisError:
        return False


def wake(agent_id: int | None = None) -> None:
    """On commit, wake one waiting agent, or else have every worker take its heartbeat now."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_notify(%s, %s)", [CHANNEL, str(agent_id or EVERYONE)])


def _send_after_commit(task: str, queue: str | Queue, calls: list[tuple[int, ...]]) -> None:
    def send() -> None:
        try:
            for args in calls:
                current_app.send_task(task, args, queue=queue, retry=False)
        except Exception as error:
            logger.warning("Could not queue %s; it will be queued again: %s", task, error)

    transaction.on_commit(send)
