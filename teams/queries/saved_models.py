from django.db.models import QuerySet

from teams.models import SavedModel


def listed_models() -> QuerySet[SavedModel]:
    """Return the models that a person can choose from, in order of label."""
    return SavedModel.objects.filter(listed=True).order_by("label")
