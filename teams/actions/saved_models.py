"""These actions save and remove models, and keep their keys encrypted."""

from django.db import IntegrityError, transaction
from django.db.models import Q

from inputs.faults import Fault, InputError, faults_in
from inputs.fields import Name
from inputs.schemas import Strict, validate
from llm.model import ModelSpec
from teams.models import Evaluation, Experiment, SavedModel
from teams.planning.keys import clean_key, key_in
from teams.queries.saved_models import listed_models


class _Label(Strict):
    label: Name


def save_model(
    label: str, spec: ModelSpec, key: str | None, *, model: SavedModel | None = None
) -> SavedModel:
    """Save a new model, or change `model`. This raises InputError if that is refused.

    A `key` of None keeps the saved key, and is refused if the address changes. An empty key removes
    it.
    """
    model = model or SavedModel()
    if faults := faults_beside_spec(label, spec.base_url, key, model):
        raise InputError(faults)
    model.label = label = validate(_Label, {"label": label}).label
    model.config = spec.model_dump(mode="json")
    if key is not None:
        model.seal(clean_key(key, "key"))
    try:
        with transaction.atomic():
            model.save()
    except IntegrityError:
        raise _taken(label) from None
    return model


def faults_beside_spec(
    label: str, base_url: str | None, key: str | None, model: SavedModel | None
) -> list[Fault]:
    """Return what `save_model` refuses in the label and the key. The address may be unknown."""

    def check_label() -> None:
        name = validate(_Label, {"label": label}).label
        if listed_models().filter(label=name).first() not in (None, model):
            raise _taken(name)

    faults = faults_in(check_label, lambda: clean_key(key or "", "key"))
    if key is None and model and model.sealed_key and base_url not in (None, model.spec.base_url):
        again = "must be entered again: a key goes only to the address that it was saved with"
        faults.append(Fault("key", again))
    return faults


def _taken(label: str) -> InputError:
    return InputError(f'"{label}" is taken by another saved model', field="label")


@transaction.atomic
def remove_model(model: SavedModel) -> None:
    """Forget the model and its key, or raise InputError if it is in use.

    Past runs keep their settings.
    """
    unscored = Q(teams__submissions__evaluations__progress__in=Evaluation.PENDING)
    judging = model.judged.filter(Q(ended_at=None) | unscored)
    if model.kinds.filter(arm__experiment__ended_at=None).exists() or judging.exists():
        raise InputError(f'"{model.label}" is in use by a run that has not ended')
    if model.kinds.exists() or model.judged.exists():
        SavedModel.objects.filter(pk=model.pk).update(listed=False, sealed_key="")
    else:
        model.delete()


def renew_keys(experiment: Experiment) -> None:
    """Read the keys of the experiment's inline models again, where this process has them."""
    inline = SavedModel.objects.filter(kinds__arm__experiment=experiment, listed=False)
    for model in inline.distinct():
        variable = model.spec.api_key_env or ""
        if key := key_in(variable, variable):
            model.seal(key)
            model.save()
