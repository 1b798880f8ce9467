"""`pat token` makes, lists and revokes API tokens."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

import typer

from inputs.faults import Fault, InputError
from pat_web.terminal import aligned, printable

if TYPE_CHECKING:
    from django.contrib.auth.models import User

    from teams.models import ApiToken

DEFAULT_NAME = "pat token"


def token(
    user: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Whose. Default: the owner's, or with --list everyone's."
        ),
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="What it is for.")] = None,
    expires: Annotated[
        str | None,
        typer.Option(
            metavar="T", help="Its life, such as 12h or 30d, up to 366d. Default: no end."
        ),
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="List tokens, and make none.")] = False,
    revoke: Annotated[
        list[int] | None, typer.Option(metavar="ID", help="Revoke the token of that ID in --list.")
    ] = None,
) -> None:
    """Print a new API token, or list or revoke tokens."""
    from inputs.schemas import validate
    from pat_web.local import database

    if sum([listing, bool(revoke), name is not None or expires is not None]) > 1:
        one = "Do one thing at a time: --list, --revoke, or a new token with --name and --expires."
        raise InputError(one)
    with database():
        from teams.actions import accounts

        person = None if user is None else accounts.named(user)
        if listing:
            _list(person)
        elif revoke:
            _revoke(revoke, person)
        else:
            terms = validate(
                accounts.TokenTerms, {"name": name or DEFAULT_NAME, "expires": expires}
            )
            print(accounts.issue_token(person or accounts.local_owner(), terms.name, terms.expires))


def _list(person: "User | None") -> None:

    from teams.queries import people

    rows = [("ID", "Person", "Name", "Made (UTC)", "Expires (UTC)")]
    rows += map(_row, people.tokens(person))
    print("\n".join(aligned(rows)))


def _row(each: "ApiToken") -> tuple[str, str, str, str, str]:

    name = printable(each.name)  # anyone with an account chooses names
    expires = _moment(each.expires_at) + (" (expired)" if each.expired else "")
    return str(each.pk), each.user.username, name or "Unnamed", _moment(each.created_at), expires


def _moment(at: datetime | None) -> str:
    return f"{at:%Y-%m-%d %H:%M}" if at else "never"


def _revoke(ids: list[int], person: "User | None") -> None:
    from teams.actions import accounts

    faults = []
    for pk in dict.fromkeys(ids):
        if accounts.revoke_token(pk, of=person):
            print(f"Token {pk} is revoked.")
        else:
            absent = f"{person} has no token {pk}" if person else f"there is no token {pk}"
            faults.append(Fault("--revoke", f"{absent}. `pat token --list` shows their IDs"))
    if faults:
        raise InputError(faults)
