"""These commands run the parts of `pat up` that aren't workers, each by itself."""

from typing import TYPE_CHECKING, Annotated

import typer

from pat_web.cli import numbers

if TYPE_CHECKING:
    from pat_web.config import Config


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int,
        numbers.whole("0 takes any free port.", least=0, most=65535),
    ] = 8765,
) -> None:
    """Run only the web server, on DATABASE_URL and REDIS_URL."""
    from pat_web.local.host import serve_site

    serve_site(_shared_settings(), host, port, roles=())


def reconcile() -> None:
    """Run only the reconciler, on DATABASE_URL and REDIS_URL."""
    import os
    import sys

    from pat_web.local import database

    _shared_settings()
    with database():  # which checks the servers and updates the tables
        pass
    # A new process is needed, as each role sets Django up in its own way.
    os.execv(sys.executable, [sys.executable, "-Pum", "pat_web.local.roles", "reconciler"])


def alive() -> None:
    """Exit with 0 if a worker on this machine has a heartbeat. Use it for health checks."""
    import socket

    from pat_web.config import SetupError
    from pat_web.local import database

    _shared_settings()
    with database():
        from teams.models import Worker

        if not Worker.objects.alive().filter(host=socket.gethostname()).exists():
            raise SetupError("No worker on this machine has a heartbeat. Read its log.")


def _shared_settings() -> "Config":
    from pat_web import config

    found = config.load()
    if not (found.external_database_url and found.external_redis_url and found.given_secret_key):
        raise config.SettingError(
            "This command is one part of a deployment. Set DATABASE_URL, REDIS_URL and "
            "PAT_SECRET_KEY as the other parts have them (in .env, each with PAT_ in front), "
            "or run everything with `pat up`."
        )
    return found
