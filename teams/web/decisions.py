"""A decision is shown with its evidence: the ranking at the mark, and each team's fate."""

from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Q

from teams.models import Decision, Team
from teams.models.decisions import Standing
from teams.queries.moments import Moment
from teams.web.scores import digits_for
from verifiers.config import Direction

AT_THE_TOP = 10
BESIDE_THE_CUT = 10  # on each side of it


@dataclass(frozen=True)
class Row:
    place: int
    team: Team
    standing: Standing
    successor: Team | None
    parent: Team | None  # of its successor
    skipped: int  # how many teams just above it are not listed


@dataclass(frozen=True)
class Evidence:
    decision: Decision
    rows: list[Row]
    kept: int
    retired: int
    last_kept: Standing | None
    digits: int

    @property
    def judged(self) -> int:
        return self.kept + self.retired

    @property
    def skipped(self) -> int:
        """Count the teams below the last that is listed."""
        return self.judged - self.rows[-1].place if self.rows else 0


def made(scope: Q, moment: Moment | None) -> list[Decision]:
    """Return the decisions, oldest first. Read them before the teams that they name."""
    found = Decision.objects.filter(scope)
    return [each for each in found if not moment or each.pk in moment.decided]


def evidence(
    decision: Decision, teams: Mapping[int, Team], goal: Direction, own: Team | None = None
) -> Evidence:
    """A long ranking is cut to its top, the teams beside the cut, and the page's own team."""
    standings, own_id = decision.standings, own.pk if own else None
    kept = sum(each.kept for each in standings)
    rows: list[Row] = []
    for place, each in enumerate(standings, 1):
        beside_the_cut = kept - BESIDE_THE_CUT < place <= kept + BESIDE_THE_CUT
        if place <= AT_THE_TOP or beside_the_cut or each.team == own_id:
            successor = teams.get(each.replaced_by or 0)
            parent = teams.get(successor.parent_id or 0) if successor else None
            skipped = place - 1 - (rows[-1].place if rows else 0)
            rows.append(Row(place, teams[each.team], each, successor, parent, skipped))
    # The scores beside the cut are those that a reader needs to tell apart.
    close = standings[max(kept - 2, 0) : kept + 2]
    return Evidence(
        decision=decision,
        rows=rows,
        kept=kept,
        retired=len(standings) - kept,
        last_kept=standings[kept - 1] if kept else None,
        digits=digits_for((each.score for each in close), goal),
    )
