"""This is the Celery app. Redis only delivers tasks; the reconciler is the only retry."""

import os

from celery import Celery
from django.conf import settings


def broker_url(redis_url: str) -> str:
    """Return the Redis address for Kombu, which has its own spelling for a Unix socket."""
    if redis_url.startswith("unix://"):
        return "redis+socket" + redis_url.removeprefix("unix").replace("?db=", "?virtual_host=")
    return redis_url


# Celery lets these overrule its configuration, and a shell may have them for another program.
for _name in [name for name in os.environ if name.startswith("CELERY_")]:
    del os.environ[_name]

# Celery's Django fix-up is off: it puts the user's current folder first on the import path.
app = Celery("pat", fixups=[])
app.conf.update(
    broker_url=broker_url(settings.PAT_REDIS_URL),
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    # Redis redelivers an unacknowledged task after an hour, which would run a long agent twice.
    task_acks_late=False,
    task_ignore_result=True,
    worker_pool="pat_web.threads:WakingPool",
    # A full worker must leave tasks for one that has room.
    worker_disable_prefetch=True,
    worker_prefetch_multiplier=1,
    worker_enable_prefetch_count_reduction=False,
    # It cancels only tasks with late acks, so none of ours. Turned off, it warns at each loss.
    worker_cancel_long_running_tasks_on_connection_loss=True,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
)
