"""These functions choose what the terminal and the page show of a backtest, and word it."""

from inputs.faults import all_of
from teams.analysis.backtest.result import Backtest, Plan
from teams.analysis.phrases import amount, scores_apart, teams_of
from teams.analysis.pools import Axis

MOST_PLANS = 6
FLATTERED = "The best of many plans on one pilot is flattered, so the advice need not be the first."


def advice(found: Backtest) -> str:
    plan = found.advised
    score = dict(zip(short_list(found), expected_bests(found), strict=True))[plan]
    return (
        f"With {amount(found.budget, Axis.AGENTS)}, {_order(plan)}, "
        f"for an expected best of {score}{' or better' if plan.beyond_pilot else ''}; "
        f"{found.direction.in_words}."
    )


def short_list(found: Backtest) -> list[Plan]:
    """Return the best few plans, best first, and always those that a reader compares them with.

    Those are the advice, the fixed plan that was chosen, and the first plan of each kind.
    """
    schedules = [plan for plan in found.plans if plan.schedule]
    fixed = [plan for plan in found.plans if not plan.schedule]
    plain = [plan for plan in fixed if plan.limit == 1]
    listed = {found.advised, found.plan(found.best_fixed), *schedules[:1], *fixed[:1], *plain[:1]}
    listed.update([plan for plan in found.plans if plan not in listed][: MOST_PLANS - len(listed)])
    return [plan for plan in found.plans if plan in listed]


def expected_bests(found: Backtest) -> list[str]:
    """Write the short list's scores, with enough digits to tell them apart."""
    return scores_apart(*(plan.expected_best for plan in short_list(found)))


def remarks(plan: Plan, found: Backtest) -> list[str]:
    marks = {
        "advised": plan.name == found.advice,
        "best fixed": plan.name == found.best_fixed,
        "more teams than the pilot": plan.beyond_pilot,
    }
    return [remark for remark, applies in marks.items() if applies]


def _order(plan: Plan) -> str:
    teams = teams_of(plan.teams, plan.team_size)
    if plan.schedule:
        shares = [f"{share:.0%}" for share in plan.schedule.at]
        marks = f"each of {all_of(shares)}" if len(shares) > 1 else shares[0]
        return f"start {teams} and keep the best {plan.schedule.keep:.0%} at {marks} of the limit"
    if plan.limit < 1:
        return f"run {teams} for {plan.limit:.0%} of the pilot's limit, with no schedule"
    return f"run {teams} for the whole limit, with no schedule"
