"""The host imports its roles' modules before it forks them, so that all share one copy.

That pays even for a module that only one role uses: an import writes to reference counts all over
the memory, and a fork that does it has to copy those pages. As it is imported, no module here may
start a thread, open a connection, or make an id or a temporary folder that forks would then share.
"""

from collections.abc import Iterable
from importlib import import_module

from django.db.migrations.loader import MigrationLoader

from pat_web.startup import importing

# Celery, Django and uvicorn import most of these by name as they start.
_OF_A_WORKER = (
    "celery.app.amqp",
    "celery.app.control",
    "celery.app.events",
    "celery.app.log",
    "celery.apps.worker",
    "celery.backends.base",
    "celery.events.dispatcher",
    "celery.worker.autoscale",
    "celery.worker.components",
    "celery.worker.consumer.delayed_delivery",
    "celery.worker.strategy",
    "kombu.transport.redis",
    "pat_web.threads",
    "teams.runtime.worker.heartbeat",
    "teams.tasks",
)
OF_ROLE = {
    "agents": (*_OF_A_WORKER, "teams.runtime.worker.agents"),
    "evaluations": (*_OF_A_WORKER, "teams.runtime.worker.evaluations"),
    "reconciler": (
        "pat_web.slurm.keeper",
        "teams.queries.demand",
        "teams.runtime.worker.reconcile",
    ),
    "web": (
        "django.contrib.auth.backends",
        "django.contrib.sessions.backends.db",
        "pat_web.asgi",
        "pat_web.urls",
        "uvicorn.lifespan.off",
        "uvicorn.loops.auto",
        "uvicorn.loops.uvloop",
        "uvicorn.protocols.http.auto",
        "uvicorn.protocols.websockets.auto",
    ),
}


def preload(roles: Iterable[str]) -> None:
    """Import what these roles and the host itself are about to need. Django is set up."""
    with importing():
        MigrationLoader(None)
        for role in roles:
            for name in OF_ROLE[role]:
                import_module(name)
