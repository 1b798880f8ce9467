"""These functions plan a launch or a rescoring with this process's own sandbox, as `pat` does."""

from teams.actions.scoring import rulings
from teams.planning import plans, reruns
from teams.runtime.judge import local_judge


def plan_here(spec, owner):
    return plans.complete(plans.outline(spec, owner), local_judge())


def rescore_here(run, corrected):
    rulings.rescore(run, reruns.correction(run, run.owner, corrected, local_judge()))
