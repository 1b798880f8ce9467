"""A run that has not ended counts against its owner's quota with its whole cap."""

from django.contrib.auth.models import User

from inputs.faults import Fault
from teams.models import Account, Experiment


def committed(user: User) -> float:
    runs = Experiment.objects.filter(owner=user).values_list("status", "cost", "max_cost")
    no_run = Account.objects.filter(user=user).values_list("spent_on_deleted", "spent_on_checks")
    return float(sum(no_run.first() or ())) + sum(
        max(float(cost), cap or 0) if status in Experiment.LIVE else float(cost)
        for status, cost, cap in runs
    )


def left(user: User) -> float | None:
    """Return what the user's quota still allows, or None if no quota binds them."""
    quota = Account.objects.filter(user=user).values_list("quota", flat=True).first()
    return None if quota is None or user.is_superuser else max(quota - committed(user), 0)


def refusal(user: User, cap: float | None) -> Fault | None:
    """Return the fault if the user's quota does not allow one more run with this spending cap."""
    if (most := left(user)) is not None and (cap is None or cap > most + 1e-9):
        need = "is required, and must be" if cap is None else "must be"
        return Fault("max_cost", f"{need} at most ${most:,.2f}, which is left of your quota")
    return None
