"""These functions find the saved model that a problem's scorer asks, and check it can be paid."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from django.db.models import Sum

from inputs.faults import InputError
from llm.tariffs import Tariff
from llm.usage import Usage
from teams.models import Experiment, SavedModel
from teams.planning.stints import most_agents, most_teams
from teams.queries import judge_spend
from teams.queries.saved_models import listed_models
from teams.spec.schema import ExperimentSpec
from verifiers.config import ScorerConfig
from verifiers.problem import Problem


@dataclass(frozen=True)
class JudgePlan:
    model: SavedModel
    tariff: Tariff

    @property
    def priced(self) -> bool:
        return self.tariff.covers(self.model.spec.price)

    def columns(self) -> dict[str, Any]:
        """Return what a run stores, so that later edits of the saved model don't reach it."""
        call = Usage(judge_spend.USUAL.input_tokens, output_tokens=self.model.spec.output_limit)
        return {
            "judge_model": self.model,
            "judge_config": self.model.config,
            "judge_prices": self.tariff.model_dump(mode="json"),
            "judge_headroom": self.tariff.most_cost(call),
        }

    def require_cap(
        self,
        spec: ExperimentSpec,
        problem: Problem,
        *,
        checks: Decimal = Decimal(0),
        trial: Decimal = Decimal(0),
    ) -> None:
        """Raise InputError unless the cap can score each agent once, and confirm each team.

        That counts all that a schedule can add.
        The check of the agents' models has cost `checks`, and the starter's trial `trial`.
        """
        run = Experiment(
            max_cost=spec.max_cost, cost=checks + trial, judge_cost=trial, **self.columns()
        )
        teams = sum(most_teams(arm, spec) for arm in spec.arms)
        require_room(
            run, most_agents(spec) + problem.config.confirm.repeats * teams, field="max_cost"
        )

    def each_evaluation(self, slug: str) -> tuple[Decimal, int]:
        """Give an evaluation's likely cost, and the number of earlier ones that it rests on."""
        name = self.model.spec.name
        alike = Experiment.objects.filter(problem__slug=slug, judge_config__name=name)
        found = alike.aggregate(spent=Sum("judge_cost", default=0), n=Sum("judged", default=0))
        return judge_spend.each_evaluation(self.tariff, found["spent"], found["n"]), found["n"]


def saved_judge(scorer: ScorerConfig) -> SavedModel:
    """Return the saved model that the scorer asks, or raise InputError."""
    listed = listed_models()
    if found := listed.filter(label=scorer.model).first():
        return found
    known = ", ".join(model.label for model in listed) or "none yet"
    raise InputError(
        f'The scorer asks the saved model "{scorer.model}", and there is none of that name here. '
        f"An administrator can save one on the Models page. Saved models: {known}.",
    )


def judge_of(problem: Problem) -> JudgePlan | None:
    """Return the problem's judge if it has one, or raise InputError if that is not saved."""
    if not problem.config.score.model:
        return None
    try:
        model = saved_judge(problem.config.score)
    except InputError as error:
        raise InputError(f"can't be scored. {error}", field="problem") from None
    return JudgePlan(model, model.tariff)


def require_room(run: Experiment, evaluations: int, *, field: str) -> None:
    """Raise InputError if the run's cap is unlikely to pay its judge for so many evaluations."""
    if run.judge is None or run.max_cost is None:
        return
    if not run.judge_tariff.covers(run.judge.price):
        unpriced = f"can't be held, as the judge, {run.judge.name}, has no prices"
        raise InputError(unpriced, field="max_cost")
    needed, cap = run.cost + judge_spend.needed_for(run, evaluations), Decimal(str(run.max_cost))
    if needed > cap:
        least = needed if field == "max_cost" else needed - cap
        purpose = f"for the judge, {run.judge.name}, to score {evaluations:,} times within the cap"
        raise InputError(f"must be over ${least:,.4f} {purpose}", field=field)
