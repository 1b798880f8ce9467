"""This module offers the launch form what only an earlier run's record can give."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib.auth.models import User

from teams.models import Experiment, MemberKind
from teams.planning import drift, plans
from teams.queries.problems import catalog, unpacked
from teams.spec.schema import ExperimentSpec


@dataclass(frozen=True)
class Earlier:
    """This is a run that the user repeats. Its problem and its models are extra choices."""

    experiment: Experiment
    user: User

    @property
    def copy_label(self) -> str:
        return f"{self.experiment.problem.slug}, as stored with run {self.experiment.pk}"

    @property
    def only_stored(self) -> bool:
        """A folder's path was relative to a file that the server never saw, so the copy is used."""
        return self.experiment.spec["problem"] not in catalog().folders()

    @cached_property
    def stored_problem(self) -> str | None:
        """Name the run's copy of its problem, if that is worth offering."""
        if self.only_stored or (self.user.is_superuser and drift.changed_parts(self.experiment)):
            return self.copy_label
        return None

    @cached_property
    def inline_models(self) -> dict[str, dict[str, Any]]:
        """Return the tables of the models that its file gave, and of those since removed."""
        arms, pk = self.experiment.spec["arms"], self.experiment.pk
        rows = [row for arm in arms for row in arm.get("members") or ()]
        tables = [self.experiment.spec, *arms, *rows]
        models = [table["model"] for table in tables if isinstance(table.get("model"), dict)]
        given = {
            f"{model['name']} (model {place} in the file of run {pk})": model
            for place, model in enumerate(models, start=1)
        }
        return given | {
            self.choice_for(label): kind.model_config
            for label, kind in self._saved.items()
            if self.user.is_superuser and not drift.successor(kind.saved_model)
        }

    def choice_for(self, model: str | dict[str, Any]) -> str:
        """Return what the form calls a model of the run's spec."""
        if isinstance(model, dict):
            return next(label for label, table in self.inline_models.items() if table == model)
        if model not in self._saved:
            return model  # no arm used it
        if now := drift.successor(self._saved[model].saved_model):
            return now.label
        return f"{model} (as run {self.experiment.pk} had it)" if self.user.is_superuser else model

    @cached_property
    def _saved(self) -> dict[str, MemberKind]:
        """Return a kind for each saved model that the run used, by the model's name then."""
        kinds = MemberKind.objects.filter(arm__experiment=self.experiment)
        return {
            label: kind
            for kind in kinds.select_related("arm", "saved_model")
            if (label := drift.saved_as(self.experiment, kind))
        }

    def outline(self, spec: ExperimentSpec) -> plans.Outline:
        """Outline `spec` on the copy of the problem that is stored with this run."""
        as_given = spec.model_copy(update={"problem": self.experiment.spec["problem"]})
        return plans.outline_on(unpacked(self.experiment.problem), as_given, self.user)
