"""`pat worker` adds this machine to a deployment."""

import os
from enum import StrEnum
from typing import Annotated

import typer

from pat_web.cli import numbers


class Role(StrEnum):
    AGENTS = "agents"
    EVALUATIONS = "evaluations"


def worker(
    role: Annotated[list[Role] | None, typer.Option(help="What it runs. Default: both.")] = None,
    slots: Annotated[
        int | None,
        numbers.whole("How many at once, of each.", least=1),
    ] = None,
    resources: Annotated[str | None, typer.Option(help='Such as "gpu=0,1".')] = None,
) -> None:
    """Work for the deployment in DATABASE_URL, REDIS_URL and PAT_SECRET_KEY."""
    from pat_web import config
    from pat_web.local.host import serve_deployment

    given = {"PAT_AGENT_SLOTS": slots, "PAT_EVALUATION_SLOTS": slots, "PAT_RESOURCES": resources}
    os.environ.update({name: str(value) for name, value in given.items() if value is not None})
    serve_deployment(config.load(), [each.value for each in dict.fromkeys(role or Role)])
