"""These queries tell who sent a token or opened a sign-in link, and what rank a person has."""

import hashlib

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from teams.models import Account, ApiToken, Rank


class BadLink(Exception):
    """The sign-in link signs nobody in. The error's text tells whoever opened it why."""


class UnknownLink(BadLink):
    """The link is nobody's latest, and so it may be a guess."""


class ExpiredToken(Exception):
    """The token has expired. The error's text tells whoever sent it when."""


def rank_of(user: User) -> Rank:
    if user.is_superuser:
        return Rank.ADMINISTRATOR
    return Rank.MEMBER if hasattr(user, "account") and user.account.launches else Rank.VIEWER


def tokens(of: User | None = None) -> QuerySet[ApiToken]:
    """Return one person's tokens, or everyone's, oldest first. Expired ones are included."""
    everyones = ApiToken.objects.select_related("user").order_by("pk")
    return everyones.filter(user=of) if of else everyones


def user_of_token(token: str) -> User | None:
    """Return the token's owner, or None if it is wrong or revoked.

    It raises ExpiredToken if the token has expired.
    """
    found = tokens().filter(digest=digest(token), user__is_active=True).first()
    if found and found.expired:
        raise ExpiredToken(f"That token expired at {found.expires_at:%Y-%m-%d %H:%M:%S %Z}.")
    return found.user if found else None


def user_of_link(key: str) -> User:
    """Return the person whom the link would sign in, or raise BadLink. The link is not used up."""
    return account_of_link(Account.objects.all(), key).user


def account_of_link(among: QuerySet[Account], key: str) -> Account:
    found = among.select_related("user").filter(link_digest=digest(key), user__is_active=True)
    account = found.first()
    if account is None:
        raise UnknownLink(
            "A newer link or a new password has replaced it, its account was locked, "
            "or it was not copied whole."
        )
    if account.link_expires_at is None:
        raise BadLink("It has been used, and a link works only once.")
    if account.link_expires_at <= timezone.now():
        raise BadLink("It has expired.")
    return account


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
