"""A member's spending quota. A run that has not ended counts with its whole cap."""

from inputs.faults import Fault, InputError
from teams.models import Account, Experiment
from teams.queries.quotas import committed


def enforce(experiment: Experiment) -> None:
    """Last in a transaction that has launched or extended it. Raises InputError."""
    owner = experiment.owner
    account = Account.objects.select_for_update().filter(user=owner).first()
    pays = experiment.arms.exclude(saved_model=None).exists()
    if not account or account.quota is None or owner.is_superuser or not pays:
        return
    if experiment.max_cost is None or committed(owner) > account.quota + 1e-9:
        over = f"That could take {owner} past their quota of ${account.quota:,.2f}."
        raise InputError([Fault("", f"{over} An administrator can raise it.")])
