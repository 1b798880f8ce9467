"""`pat people` manages accounts, for whoever can run pat on the server."""

from typing import TYPE_CHECKING, Annotated

import typer

from pat_web.cli import numbers
from pat_web.terminal import say

if TYPE_CHECKING:
    from django.contrib.auth.models import User

app = typer.Typer(help="Work with accounts.", no_args_is_help=True, rich_markup_mode=None)


@app.command("add")
def add(
    name: str,
    role: Annotated[str, typer.Option(help="administrator, member or viewer.")] = "member",
    quota: Annotated[
        float | None,
        numbers.decimal("Dollars that a member may spend."),
    ] = None,
) -> None:
    """Add a person, and print their sign-in link."""
    from inputs.schemas import validate
    from pat_web.local import database

    with database():
        from teams.actions import accounts

        person = validate(accounts.Person, {"name": name, "role": role, "quota": quota})
        _print_link(accounts.save_person(person, new=True))


@app.command("link")
def link(name: Annotated[str, typer.Argument()] = "owner") -> None:
    """Print a new sign-in link, by default the local owner's. It cancels their last one."""
    from pat_web.local import database

    with database():
        from teams.actions import accounts

        _print_link(accounts.named(name))


def _print_link(user: "User") -> None:
    from teams.actions import accounts

    print(site() + accounts.issue_link(user), flush=True)
    say(accounts.link_terms(user))


def site() -> str:
    from pat_web import config
    from pat_web.local import folder

    settings = config.load()
    record = folder.current(settings)
    return settings.public_url or (record and record.url) or "http://127.0.0.1:8765"
