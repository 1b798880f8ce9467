"""A problem's judge model scores all that the teams hand in, which adds to a run's cost."""

import math
from dataclasses import dataclass
from typing import Self

from teams.planning.judges import JudgePlan
from teams.planning.plans import Outline
from teams.planning.stages import ArmWork
from teams.planning.stints import Stint
from teams.planning.work import Work
from teams.queries.judge_spend import ENOUGH_EVALUATIONS
from verifiers.config import Scoring

STEPS_PER_HAND_IN = 5


@dataclass(frozen=True)
class Judging:
    """This describes the work of one problem's judge model."""

    plan: Outline
    name: str
    priced: bool
    each: float  # dollars for an evaluation
    measured: bool

    @classmethod
    def of(cls, plan: Outline, judge: JudgePlan) -> Self:
        each, earlier = judge.each_evaluation(plan.problem.slug)
        measured = earlier >= ENOUGH_EVALUATIONS
        return cls(plan, judge.model.spec.name, judge.priced, float(each), measured)

    def cost(self, arm: ArmWork) -> float:
        """Give the cost of one repeat of the arm. A retired team is confirmed like any other."""
        forks = bool(arm.spec.schedule and arm.spec.schedule.ranks)
        evaluations = 0.0
        for stint in arm.stints:
            hand_ins = sum(it.kind.spec.count * self._hand_ins(it, stint) for it in arm.team.works)
            start = forks and stint.began > 0  # a fork hands in what it starts from
            evaluations += stint.teams * (
                start + hand_ins + self.plan.problem.config.confirm.repeats
            )
        return self.each * evaluations

    def _hand_ins(self, work: Work, stint: Stint) -> float:
        spec = self.plan.spec
        if self.plan.problem.config.scoring is Scoring.DEADLINE:
            return 1
        seconds = work.seconds_at(stint.ended) - work.seconds_at(stint.began)
        every = STEPS_PER_HAND_IN if work.kind.spec.harness.uses_model else 1
        count = work.steps_in(seconds) / every
        if spec.submission_interval:
            count = min(count, seconds / spec.submission_interval)
        return min(count, spec.max_submissions or math.inf) + 1
