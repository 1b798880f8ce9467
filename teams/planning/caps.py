"""A run that is likely to be expensive needs a spending cap."""

from collections.abc import Sequence

from inputs.faults import InputError
from teams.analysis.warning import RunWarning
from teams.models import Arm, Experiment, MemberKind
from teams.planning.estimates import MOST_WITHOUT_CAP, added_cost, estimate, proposed_cap
from teams.planning.plans import Outline
from teams.queries.health import BEYOND_THE_CAP
from teams.spec.schema import Extension


class CapNeeded(InputError):
    def __init__(self, cost: float) -> None:
        self.proposed = proposed_cap(cost)
        super().__init__(
            f"is required, as this is estimated at ${cost:,.2f}, which is over "
            f"${MOST_WITHOUT_CAP}. A cap of {self.proposed} leaves room for the estimate's error",
            field="max_cost",
        )


def require_cap(outlines: Sequence[Outline]) -> None:
    """Raise CapNeeded if one launch of these has no cap, and is estimated at too much for that."""
    first = outlines[0]
    paid = any(kind.model for kind in first.kinds) or any(each.judge for each in outlines)
    if first.spec.max_cost or not paid:
        return
    if (cost := estimate(*outlines).known_cost) > MOST_WITHOUT_CAP:
        raise CapNeeded(cost)


def warnings(outline: Outline) -> list[RunWarning]:
    """Warn if the run has a cap, and agents whose spending it can't cover."""
    return [BEYOND_THE_CAP] if outline.spec.max_cost and outline.spec.has_seats else []


def check_extension(experiment: Experiment, arms: Sequence[Arm], extension: Extension) -> None:
    """Raise InputError if a run with no cap needs one to be so extended, or can't have one.

    The run must have ended, as its agents at work may have reserved more than the new cap.
    """
    if experiment.max_cost is not None:
        return
    if extension.cost:
        if experiment.live:
            later = "can't be added until this experiment has ended, as it has no spending cap"
            raise InputError(later, field="cost")
        if experiment.judge and not experiment.judge_tariff.covers(experiment.judge.price):
            unpriced = f"can't be held, as {experiment.judge.name} was launched without prices"
            raise InputError(unpriced, field="cost")
        for kind in MemberKind.objects.filter(arm__experiment=experiment):
            if kind.model and not kind.tariff.covers(kind.model.price):
                unpriced = f"can't be held, as {kind.model.name} was launched without prices"
                raise InputError(unpriced, field="cost")
    elif (cost := added_cost(experiment, arms, extension)) > MOST_WITHOUT_CAP:
        when = ", once the run has ended" if experiment.live else ""
        raise InputError(
            f"is required, as this extension is estimated at ${cost:,.2f}, which is over "
            f"${MOST_WITHOUT_CAP}. Give the most that it may spend, such as {proposed_cap(cost)}"
            f"{when}",
            field="cost",
        )
