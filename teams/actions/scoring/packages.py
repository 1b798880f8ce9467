"""Workers add to a run's record of its packages through these actions."""

from sandbox.packages import Packages
from teams.actions.messages import log
from teams.models import Experiment, LogKind


def record_first(experiment: Experiment, packages: Packages) -> None:
    """Record the run's packages, unless another worker has already done so."""
    unrecorded = Experiment.objects.filter(pk=experiment.pk, packages__isnull=True)
    unrecorded.update(packages=packages.model_dump(), launched_packages=packages.model_dump())


def record_toolchain(experiment: Experiment, packages: Packages) -> None:
    """Record the toolchain unless another agent has, and load the one that counts."""
    unrecorded = Experiment.objects.filter(pk=experiment.pk, toolchain__isnull=True)
    unrecorded.update(toolchain=packages.model_dump())
    experiment.refresh_from_db(fields=["toolchain"])


def note_rebuilt_image(experiment: Experiment, recorded: str, used: str) -> None:
    """The run's history names each other build once."""
    detail = (
        f"A worker lacked the image {recorded}, and used its own build, {used}, "
        "which may hold other versions."
    )
    log.record_once(experiment, LogKind.REBUILT, detail)
