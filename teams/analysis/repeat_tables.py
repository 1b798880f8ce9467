"""This module words a scheduled arm as tables, for the page, the terminal and the methods."""

from teams.analysis import phrases
from teams.analysis.credit_tables import Cell, Table
from teams.analysis.equal_spend import TOO_FEW
from teams.analysis.intervals import FEWEST_UNITS
from teams.analysis.pools import STEPS, Axis, Score
from teams.analysis.schema import Certainty, Match, RepeatResult, ScheduledArm

DIGITS = 6
MOST_ROWS = 50

_NONE = Cell("–")


def summary(arm: ScheduledArm, digits: int = DIGITS) -> str:
    """Give the mean of its repeats, and their median with its interval if they are enough."""
    if arm.mean is None:
        return "No repeat is whole."
    count, form = len(arm.repeats), f",.{digits}g"
    failed = sum(repeat.failed for repeat in arm.repeats)
    if failed == count:
        who = "Its one repeat" if count == 1 else f"Each of its {count:,} repeats"
        return f"{who} failed, and counts as the floor, {arm.mean:{form}}."
    if arm.median_low is None or arm.median_high is None:
        how_sure = f"{TOO_FEW} what is typical: an interval takes {FEWEST_UNITS}."
    else:
        interval = f"{arm.median_low:{form}} to {arm.median_high:{form}}"
        how_sure = f"Their median is {arm.median:{form}} (90% interval {interval})."
    more = f" The first {MOST_ROWS} are listed." * (count > MOST_ROWS)
    if count == 1:
        return f"Its one repeat reached {arm.mean:{form}}. {how_sure}"
    with_failures = f", with {phrases.counted(failed, 'failure')} at the floor" * bool(failed)
    return f"The mean of {count:,} repeats is {arm.mean:{form}}{with_failures}. {how_sure}{more}"


def reasons(arm: ScheduledArm) -> list[str]:
    """Say why a match has no interval, or is in doubt, for each of which that is so."""
    return list(dict.fromkeys(m.answer.how_sure for m in arm.against if _needs_a_reason(m)))


def _needs_a_reason(match: Match) -> bool:
    if match.low is None or match.high is None:
        return True
    return match.answer.certainty is not Certainty.CLEAR and not match.low < 0 < match.high


def matches(arm: ScheduledArm, digits: int = DIGITS) -> Table:
    header = ["Against", "Difference", "90% interval", "Its result", "At a spend of"]
    return Table(header, [_match(match, digits) for match in arm.against], 1)


def repeats(arm: ScheduledArm, score: Score, digits: int = DIGITS) -> Table:
    confirmed = score is Score.CONFIRMED
    header = ["Repeat", "Best team", "Teams", "Search score", *["Confirmed score"] * confirmed]
    units = [unit for unit in (STEPS, Axis.AGENT_HOURS, Axis.DOLLARS) if unit in arm.mean_spend]
    header += ["Cost" if u == Axis.DOLLARS else u.replace("_", "-").capitalize() for u in units]
    rows = [
        [
            *_teams(repeat),
            Cell(f"{repeat.score:,.{digits}g}", "the floor" * repeat.failed),
            *[Cell(f"{repeat.value:,.{digits}g}")] * confirmed,
            *(Cell(phrases.amount(repeat.spend[unit], unit).split()[0]) for unit in units),
        ]
        for repeat in arm.repeats[:MOST_ROWS]
    ]
    return Table(header, rows, 2)


def tables(arm: ScheduledArm, score: Score) -> list[Table]:
    return [table for table in (matches(arm), repeats(arm, score)) if table.rows]


def _teams(repeat: RepeatResult) -> list[Cell]:
    lost = f", {phrases.counted(repeat.lost_members, 'agent')} lost" * bool(repeat.lost_members)
    return [
        Cell(repeat.name),
        Cell(repeat.winner or "none", "retired" * repeat.winner_retired, repeat.url),
        Cell(f"{repeat.teams:,}", f"{repeat.retired:,} retired{lost}"),
    ]


def _match(match: Match, digits: int) -> list[Cell]:
    at = Cell(phrases.amount(match.spend, match.unit)) if match.spend else _NONE
    if match.rival_value is None or match.difference is None:
        return [Cell(match.rival), _NONE, Cell("not comparable"), _NONE, at]
    if match.teams:
        bought = f"best of {phrases.fraction(match.teams)}"
    else:
        bought = f"at {phrases.amount(match.rival_spend or 0, match.unit)}"
    interval = Cell(TOO_FEW.lower())
    if match.low is not None and match.high is not None:
        clear = match.answer.certainty is Certainty.CLEAR
        verdict = f"clearly {phrases.sign_of(match.difference)}" if clear else "can't tell"
        interval = Cell(f"{match.low:+.3g} to {match.high:+.3g}", verdict)
    value = Cell(f"{match.rival_value:,.{digits}g}", bought)
    difference = Cell(f"{match.difference:+.3g}", phrases.sign_of(match.difference))
    return [Cell(match.rival), difference, interval, value, at]
