"""This module offers the launch form what only an earlier run's file could give."""

from dataclasses import dataclass, replace
from typing import Any

from django.contrib.auth.models import User

from teams.models import Experiment
from teams.planning import plans
from teams.queries.problems import catalog, unpacked
from teams.spec.schema import ExperimentSpec


@dataclass(frozen=True)
class Earlier:
    """This is a run to repeat. What only its file could give is offered as extra choices."""

    experiment: Experiment

    @property
    def stored_problem(self) -> str | None:
        """A folder's path was relative to a file that the server never saw, so the copy is used."""
        if self.experiment.spec["problem"] in catalog().folders():
            return None
        return f"{self.experiment.problem.slug}, as stored with run {self.experiment.pk}"

    @property
    def inline_models(self) -> dict[str, dict[str, Any]]:
        arms = self.experiment.spec["arms"]
        rows = [row for arm in arms for row in arm.get("members") or ()]
        tables = [self.experiment.spec, *arms, *rows]
        models = [table["model"] for table in tables if isinstance(table.get("model"), dict)]
        return {
            f"{model['name']} (model {place} in the file of run {self.experiment.pk})": model
            for place, model in enumerate(models, start=1)
        }

    def outline(self, spec: ExperimentSpec, user: User) -> plans.Outline:
        """Outline `spec` on the copy of the problem that is stored with this run."""
        problem = unpacked(self.experiment.problem)
        planned = plans.outline(spec.model_copy(update={"problem": str(problem.folder)}), user)
        as_given = planned.spec.model_copy(update={"problem": self.experiment.spec["problem"]})
        return replace(planned, spec=as_given, problem=problem)
