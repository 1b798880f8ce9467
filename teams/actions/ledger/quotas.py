"""A launch or an extension may not take a member past their spending quota."""

from inputs.faults import InputError
from teams.models import Account, Experiment
from teams.queries.quotas import committed


def enforce(experiment: Experiment) -> None:
    """Raise InputError if the run could pass its owner's quota. Call this last in a transaction."""
    owner = experiment.owner
    account = Account.objects.select_for_update().filter(user=owner).first()
    pays = experiment.arms.exclude(saved_model=None).exists()
    if not account or account.quota is None or owner.is_superuser or not pays:
        return
    if experiment.max_cost is None or committed(owner) > account.quota + 1e-9:
        over = f"That could take {owner} past their quota of ${account.quota:,.2f}."
        raise InputError(f"{over} An administrator can raise it.")
