"""These actions keep what is typed into the launch form, until it is launched or discarded.

Each page of the form has a draft of its own, so two tabs never overwrite each other. A page that
restores a draft continues it: once it is changed, its own draft is offered in place of the other.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from inputs.faults import Fault, InputError
from inputs.text import storable_text
from teams.models import DraftState, Launch, LaunchDraft
from teams.models.launches import storable_faults

MOST_KEPT = 20  # of one person, in each state
MAX_CHARACTERS = 10_000_000
KEPT_ONCE_CLOSED = timedelta(days=7)  # so that Back still finds one that was launched or continued


class TooLarge(InputError):
    def __init__(self) -> None:
        super().__init__(f"The form holds over {MAX_CHARACTERS:,} characters. Shorten its texts.")


@dataclass(frozen=True)
class Mark:
    """A mark names a draft as it was at one moment."""

    key: str
    version: int = 0

    def __str__(self) -> str:
        return f"{self.key}.{self.version}"


@dataclass(frozen=True)
class Page:
    """This is one page of the form, which may continue a draft that it restored."""

    owner: User
    query: str
    mark: Mark
    continues: Mark | None = None
    told_of: str = ""  # the key of the draft that the page says was launched


def of(owner: User) -> QuerySet[LaunchDraft]:
    """Return the person's drafts, the latest first."""
    return LaunchDraft.objects.filter(owner=owner).order_by("-saved_at", "-pk")


def find(page: Page) -> LaunchDraft | None:
    """Return the page's own draft, or until it has one the draft that it continues."""
    own = of(page.owner).filter(key=page.mark.key).first()
    if own is None and page.continues:
        return of(page.owner).filter(key=page.continues.key).first()
    return own


def launched(draft: LaunchDraft) -> LaunchDraft | None:
    """Return the latest of the draft's family that was launched, or is being launched."""
    family = of(draft.owner).filter(family=draft.family).defer("values", "found_faults")
    return family.filter(Q(state=DraftState.LAUNCHED) | Q(launching=True)).first()


def keep(
    page: Page, values: Mapping[str, str], faults: Sequence[Fault] | None = None
) -> LaunchDraft:
    """Store what the page holds, unless a later version has overtaken it. It raises TooLarge.

    Without `faults`, those that were stored stay for as long as their fields are unchanged.
    """
    if sum(len(name) + len(text) for name, text in values.items()) > MAX_CHARACTERS:
        raise TooLarge
    before = find(page)
    if faults is None:
        faults = _unmended(before, values) if before else []
    columns = {
        "version": page.mark.version,
        "state": DraftState.OPEN,
        "query": page.query,
        "values": {storable_text(name): storable_text(text) for name, text in values.items()},
        "found_faults": storable_faults(faults),
        "launch": None,
        "run": None,
    }
    anew = before and before.state == DraftState.LAUNCHED and before.key == page.told_of
    family = before.family if before and not anew else page.mark.key
    first = columns | {"family": family, "checked": bool(page.continues)}
    draft, made = LaunchDraft.objects.get_or_create(
        owner=page.owner, key=page.mark.key, defaults=first
    )
    if made:
        _continued(page).filter(state=DraftState.OPEN).update(state=DraftState.CONTINUED)
        _forget_the_oldest(page.owner)
    else:
        outdated = _row(draft).filter(version__lte=page.mark.version)
        launched = Q(version=page.mark.version, state=DraftState.LAUNCHED)
        outdated.exclude(launched).update(**columns, saved_at=Now())
        draft.refresh_from_db()
    return draft


def refuse(page: Page, values: Mapping[str, str], faults: Sequence[Fault]) -> None:
    """Keep a draft whose launch was refused. From now on its page shows its faults."""
    _row(keep(page, values, faults)).update(checked=True)


@contextmanager
def launching(draft: LaunchDraft) -> Iterator[None]:
    """A check may take minutes. Meanwhile, any page that restores the draft can say so."""
    _row(draft).update(launching=True)
    try:
        yield
    finally:
        _row(draft).update(launching=False)


def mark_launched(
    draft: LaunchDraft, *, run: int | None = None, launch: Launch | None = None
) -> None:
    """The draft became this run, or is being prepared by this launch."""
    _row(draft).update(state=DraftState.LAUNCHED, run=run, launch=launch)


def discard(page: Page) -> None:
    """Delete the page's draft, and those that it continues."""
    if draft := find(page):
        of(page.owner).filter(family=draft.family, state=DraftState.CONTINUED).delete()
    of(page.owner).filter(key=page.mark.key).delete()
    _continued(page).filter(state=DraftState.OPEN).delete()


def forget_run(pk: int) -> None:
    """Delete the drafts that became this run, as they repeat its webhook, prompts and hints."""
    families = LaunchDraft.objects.filter(run=pk).values("family")
    earlier = Q(family__in=families, state=DraftState.CONTINUED)
    LaunchDraft.objects.filter(Q(run=pk) | earlier).delete()


def _row(draft: LaunchDraft) -> QuerySet[LaunchDraft]:
    return LaunchDraft.objects.filter(pk=draft.pk)


def _continued(page: Page) -> QuerySet[LaunchDraft]:
    """A draft that its own page has changed since it was restored is no longer the same one."""
    mark = page.continues or Mark("")
    return of(page.owner).filter(key=mark.key, version=mark.version)


def _unmended(draft: LaunchDraft, values: Mapping[str, str]) -> list[Fault]:
    def unchanged(field: str) -> bool:
        name = re.sub(r"\[\d+\]$", "", field)  # a study's problems are one value
        return str(draft.values.get(name, "")) == values.get(name, "")

    return [fault for fault in draft.faults if unchanged(fault.field)]


def _forget_the_oldest(owner: User) -> None:
    closed = LaunchDraft.objects.exclude(state=DraftState.OPEN)
    closed.filter(saved_at__lt=Now() - KEPT_ONCE_CLOSED).delete()
    for state in DraftState:
        oldest = of(owner).filter(state=state).values("pk")[MOST_KEPT:]
        LaunchDraft.objects.filter(pk__in=oldest).delete()
