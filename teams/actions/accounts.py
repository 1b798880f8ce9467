"""These actions manage people, their roles, and the ways in which they prove who they are."""

import re
import secrets
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated

from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone
from pydantic import AfterValidator, BeforeValidator, Field

from inputs.faults import Fault, InputError, shown
from inputs.quantities import LONGEST_DURATION, parse_duration
from inputs.schemas import Strict, validate
from inputs.text import storable_text
from teams.actions.seats import holding
from teams.models import Account, Agent, ApiToken, Rank, SignInAttempt
from teams.queries.people import account_of_link, digest, rank_of, tokens

OWNER = "owner"
LONGEST_TOKEN_LIFE = timedelta(seconds=LONGEST_DURATION)
MAX_PASSWORD = 1_000
MAX_FAILURES = 10
FAILURES_COUNT_FOR = timedelta(minutes=15)


def _a_username(name: str) -> str:
    if not re.fullmatch(r"[\w.@+-]{1,150}", name.strip()):
        raise ValueError("must be up to 150 letters, digits and . @ + - _")
    return name.strip().lower()


class Person(Strict):
    name: Annotated[str, AfterValidator(_a_username)]
    role: Rank = Rank.MEMBER
    quota: float | None = Field(None, ge=0, le=100_000_000)
    active: bool = True


def _a_life(value: object) -> timedelta:
    try:
        return timedelta(seconds=parse_duration(value))
    except ValueError:
        raise ValueError(
            f"must be a duration of up to {LONGEST_TOKEN_LIFE.days} days, "
            f'such as "12h" or "30d", not {shown(value)}'
        ) from None


class TokenTerms(Strict):
    name: str = Field("", max_length=100)
    expires: Annotated[timedelta, BeforeValidator(_a_life)] | None = None


def local_owner() -> User:
    """Give the administrator that anyone who can run `pat` on this machine acts as."""
    powers = {"is_superuser": True, "is_staff": True, "password": make_password(None)}
    return User.objects.get_or_create(username=OWNER, defaults=powers)[0]


@transaction.atomic
def save_person(person: Person, *, new: bool = False) -> User:
    """Add the person or change what they may do. This raises InputError if that is refused."""
    if person.name == OWNER:
        raise InputError("is the local owner, who is always an administrator", field="name")
    user, made = User.objects.get_or_create(
        username=person.name, defaults={"password": make_password(None)}
    )
    if new and not made:
        raise InputError("is taken", field="name")
    user.is_superuser, user.is_active = person.role is Rank.ADMINISTRATOR, person.active
    if not person.active:  # so that unlocking revives no session
        user.set_unusable_password()
    user.save()
    if not person.active:
        user.api_tokens.all().delete()
        _cancel_link(user)
        holding.replace_tokens(Agent.objects.filter(team__experiment__owner=user, stop_reason=""))
    terms = {"launches": person.role is not Rank.VIEWER, "quota": person.quota}
    user.account = Account.objects.update_or_create(user=user, defaults=terms)[0]
    return user


def add_person(values: Mapping[str, str]) -> User:
    """Add the `Person` that these describe, or raise an InputError that names every fault."""
    try:
        person = validate(Person, values)
    except InputError as error:
        name = storable_text(values.get("name", "")).strip().lower()
        taken = [Fault("name", "is taken")] if User.objects.filter(username=name).exists() else []
        raise InputError(taken + error.faults) from None
    return save_person(person, new=True)


@transaction.atomic
def edit_person(name: str, edits: Mapping[str, object]) -> User:
    """Change these fields of `Person`, and keep the others as they are. It raises InputError."""
    user = User.objects.select_for_update(no_key=True).get(pk=named(storable_text(name)).pk)
    if not edits:
        return user
    quota = user.account.quota if hasattr(user, "account") else None
    now = {"name": user.username, "role": rank_of(user), "quota": quota, "active": user.is_active}
    return save_person(validate(Person, {**now, **edits}))


def named(name: str) -> User:
    """Find the person of that name, or raise InputError."""
    found = local_owner() if name == OWNER else User.objects.filter(username=name.lower()).first()
    if found is None:
        raise InputError(f"there is nobody called {shown(name)}", field="name")
    return found


def require_strong(user: User, password: str) -> None:
    """Raise InputError unless this will do as the user's new password."""
    if len(password) > MAX_PASSWORD:
        raise InputError(f"must be at most {MAX_PASSWORD:,} characters", field="password")
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise InputError(Fault("", message) for message in error.messages) from None


@transaction.atomic
def set_password(user: User, password: str) -> None:
    """Set the password, end the user's other sessions and cancel their link.

    This raises InputError if the password is refused.
    """
    require_strong(user, password)
    user.set_password(password)
    user.save(update_fields=["password"])
    _cancel_link(user)


@transaction.atomic
def issue_token(user: User, name: str = "", life: timedelta | None = None) -> str:
    """Make a token, which lasts until it is revoked unless it is given a life.

    This raises InputError if the person is locked.
    """
    _hold_unlocked(user)
    token = f"pat_{secrets.token_urlsafe(32)}"
    ApiToken.objects.create(
        user=user,
        name=storable_text(name[:100]),
        digest=digest(token),
        expires_at=None if life is None else timezone.now() + life,
    )
    return token


def revoke_token(pk: int, *, of: User | None) -> bool:
    """Revoke the token, and tell whether it existed. With `of`, it must be that person's."""
    deleted, _ = tokens(of).filter(pk=pk).delete()
    return bool(deleted)


@transaction.atomic
def issue_link(user: User) -> str:
    """Give the path of a new sign-in link, which cancels the person's last one.

    This raises InputError if the person is locked.
    """
    _hold_unlocked(user)
    key = secrets.token_hex(24)  # Chats and terminals drop a "-" or "_" from the end of a link.
    life, _ = _link_life(user)
    link = {"link_digest": digest(key), "link_expires_at": timezone.now() + life}
    Account.objects.update_or_create(user=user, defaults=link)
    return f"/sign-in?key={key}"


def link_terms(user: User) -> str:
    """Give a sentence to show with a link that was just issued."""
    return f"The link works once, within {_link_life(user)[1]}."


@transaction.atomic
def use_link(key: str) -> User:
    """Use up a link, or raise BadLink. Of any number of calls with one key, only one returns."""
    account = account_of_link(Account.objects.select_for_update(of=["self"]), key)
    account.link_expires_at = None
    account.save(update_fields=["link_expires_at"])
    return account.user


def _link_life(user: User) -> tuple[timedelta, str]:
    """Give how long a link lasts, also in words. The owner's is short, as it is printed."""
    if user.username == OWNER:
        return timedelta(hours=1), "an hour"
    return timedelta(days=3), "3 days"


def _cancel_link(user: User) -> None:
    Account.objects.filter(user=user).update(link_digest="", link_expires_at=None)


def _hold_unlocked(user: User) -> None:
    """Keep the person from being locked until the transaction ends, or raise InputError."""
    if not User.objects.select_for_update(no_key=True).filter(pk=user.pk, is_active=True).exists():
        raise InputError(f"{user} is locked. Make them active on the People page.")


def note_attempt(address: str, username: str = "") -> SignInAttempt | None:
    """Record an attempt to sign in, or return None if there have been too many.

    It is counted before it is checked, so that many at once can't slip by.
    """
    SignInAttempt.objects.filter(created_at__lt=Now() - FAILURES_COUNT_FOR).delete()
    attempt = SignInAttempt.objects.create(address=address[:64], username=username[:150])
    counts = [SignInAttempt.objects.filter(address=attempt.address).count()]
    counts += [SignInAttempt.objects.filter(username=attempt.username).count()] if username else []
    if max(counts) <= MAX_FAILURES:
        return attempt
    attempt.delete()
    return None


def forget_attempt(attempt: SignInAttempt) -> None:
    """Stop counting an attempt, once it has turned out to be right."""
    attempt.delete()
