"""An arm's budget is a field of the launch form alone. It sets the teams, and is not stored."""

import re
from contextlib import suppress

from inputs import commas
from inputs.faults import InputError, shown
from inputs.quantities import parse_duration
from teams.analysis.phrases import counted
from teams.planning.sizing import Budget, Fit

FIELD = "budget"
MOST = 100_000_000  # dollars or agent-hours

_AMOUNT = (
    r"[1-9][0-9]{0,2}(?:,[0-9]{3}){1,6}(?:\.[0-9]{0,9})?|[0-9]{1,20}\.?[0-9]{0,9}|\.[0-9]{1,9}"
)
_DOLLARS = re.compile(rf"\$\s*({_AMOUNT})|({_AMOUNT})\s*(?:\$|usd|dollars?)")
_HOURS = re.compile(rf"({_AMOUNT})\s*(?:agent[- ]?)?(?:h|hrs?|hours?)")
_EXAMPLES = "such as 120h for agent-hours, or $200"


def read(text: str) -> Budget:
    """Read "$200", "120h", "120 agent-hours" or another duration, or raise InputError."""
    if not text:
        raise InputError(f"is needed to fit the teams, {_EXAMPLES}")
    if re.fullmatch(_AMOUNT, text):
        raise InputError(f"is unclear: write {text}h for agent-hours, or ${text} for dollars")
    dollars = _DOLLARS.fullmatch(text.lower())
    if found := dollars or _HOURS.fullmatch(text.lower()):
        amount = float(next(filter(None, found.groups())).replace(",", ""))
        if not 0 < amount <= MOST:
            raise InputError(f"must be more than 0 and at most {MOST:,}")
        return Budget(amount, in_dollars=bool(dollars))
    with suppress(ValueError):
        return Budget(parse_duration(text) / 3_600, in_dollars=False)
    raise InputError(f"must be an amount, {_EXAMPLES}, not {shown(text)}{commas.advice(text)}")


def outcome(fit: Fit) -> str:
    limit = " More would pass the limit on a launch's agents." * fit.at_limit
    return f"Set to {counted(fit.teams, 'team')}, for about {fit.used} in all.{limit}"
