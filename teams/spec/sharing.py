"""These settings say how an arm's teams share, and what they are told. All are optional."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from inputs.quantities import Duration
from inputs.schemas import Strict

LARGE_TEAM = 64
TITLES_IN_LARGE_TEAMS = 100
MAX_WORDING = 20_000
MAX_HINTS = 1_000


def _plain(text: str) -> str:
    if re.search("[\0\ud800-\udfff]", text) or not text.strip():
        raise ValueError("must be text that is not blank, with no NUL")
    return text.replace("\r\n", "\n").strip()


def _one_to_a_line(hints: object) -> object:
    return (
        [line for line in hints.splitlines() if line.strip()] if isinstance(hints, str) else hints
    )


Wording = Annotated[str, Field(max_length=MAX_WORDING), AfterValidator(_plain)]


class Sharing(Strict):
    visible_titles: int | None = Field(None, ge=0, le=100_000)
    attachments: bool = True
    stamps: bool = True
    forum_opens_after: Duration | None = None
    post_delay: Duration | None = None
    count_unread: bool = False
    hints: Annotated[list[Wording], BeforeValidator(_one_to_a_line)] = Field(
        [], max_length=MAX_HINTS
    )
    prompt: Wording | None = None
    team_note: Wording | None = None

    def departures(self) -> dict[str, object]:
        """Return the settings that are not the default."""
        return self.model_dump(include=set(Sharing.model_fields), exclude_defaults=True)

    def titles_shown(self, team_size: int) -> int | None:
        """Return how many of the newest titles a list shows beside the unread, or None for all."""
        if self.visible_titles is None and team_size >= LARGE_TEAM:
            return TITLES_IN_LARGE_TEAMS
        return self.visible_titles

    def hint(self, team_number: int) -> str:
        return self.hints[(team_number - 1) % len(self.hints)] if self.hints else ""


FORUM_SETTINGS = (
    "visible_titles",
    "attachments",
    "stamps",
    "forum_opens_after",
    "post_delay",
    "count_unread",
)
WORDING_SETTINGS = ("hints", "prompt", "team_note")
