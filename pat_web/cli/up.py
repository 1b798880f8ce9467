from typing import Annotated

import typer

from pat_web.cli import numbers


def up(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int,
        numbers.whole("0 takes any free port.", least=0, most=65535),
    ] = 8765,
    no_workers: Annotated[
        bool, typer.Option("--no-workers", help="Leave agents and scoring to other machines.")
    ] = False,
) -> None:
    """Start everything, and print a sign-in link. Ctrl-C stops it all."""
    from pat_web import config
    from pat_web.local.host import ROLES, serve_site

    serve_site(config.load(), host, port, roles=("reconciler",) if no_workers else ROLES)
