"""These commands control an experiment."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from inputs.faults import InputError, shown
from pat_web.cli import numbers
from pat_web.cli.flags import as_flags

if TYPE_CHECKING:
    from teams.models import Experiment

ExperimentId = Annotated[int, typer.Argument(metavar="ID", help="The experiment's number.")]
RunOrStudy = Annotated[
    str, typer.Argument(metavar="ID", help="An experiment's number, or a study's name.")
]


def pause(name: RunOrStudy) -> None:
    """Stop the clocks and calls of an experiment or a study, until it is resumed."""
    with _controlled(name) as (subject, experiments):
        from teams.actions.lifecycle import pausing

        # A study's last runs wait, and would start in the slots of the first.
        for experiment in _undecided(name, experiments[::-1]):
            pausing.pause(experiment)
        print(f"{subject} is paused.")


def resume(name: RunOrStudy) -> None:
    """Let a paused experiment or study go on. It reads the variables named by api_key_env again."""
    with _controlled(name) as (subject, experiments):
        from teams.actions import saved_models
        from teams.actions.lifecycle import pausing

        for experiment in _undecided(name, experiments):
            saved_models.renew_keys(experiment)
            pausing.resume(experiment)
        print(f"{subject} {_goes_on()}.")


@as_flags("time", "cost", "steps", "teams", "arm")
def extend(
    experiment_id: ExperimentId,
    time: Annotated[str | None, typer.Option(help="More time for each agent, such as 2h.")] = None,
    cost: Annotated[
        float | None,
        numbers.decimal("Dollars to add to the cap."),
    ] = None,
    steps: Annotated[
        int | None,
        numbers.whole("More steps for each agent."),
    ] = None,
    teams: Annotated[int | None, numbers.whole("More teams for each arm.")] = None,
    arm: Annotated[str | None, typer.Option(help="Add to the arm of this name alone.")] = None,
) -> None:
    """Add time, money, steps or teams. Agents that a limit had ended go on."""
    from inputs.schemas import validate
    from pat_web.cli import judging
    from teams.spec.schema import Extension

    given = {"time": time, "cost": cost, "steps": steps, "teams": teams, "arm": arm}
    extension = validate(Extension, given)
    with opened(experiment_id) as experiment:
        from teams.actions.lifecycle import extending
        from teams.planning import reruns

        reruns.require_packages(experiment, judging.checker())
        extending.extend(experiment, extension)
        state = "is still paused" if experiment.pause_reason else _goes_on()
        print(f"Experiment {experiment_id} is extended, and {state}.")


def stop(name: RunOrStudy) -> None:
    """End an experiment, or all of a study. What was handed in is still scored."""
    with _controlled(name) as (subject, experiments):
        from teams.actions.lifecycle import control

        control.stop_all(experiments)
        statuses = ", ".join(sorted({each.status for each in experiments}))
        live = any(each.live for each in experiments)
        print(f"{subject} {'is stopping' if live else f'had already ended: {statuses}'}.")


def clean(
    experiment_ids: Annotated[
        list[int], typer.Argument(metavar="ID...", help="The numbers of runs that have ended.")
    ],
) -> None:
    """Free the workspaces of runs that have ended. Their steps and submissions are kept.

    If such a run is extended, its agents go on from their best submission, not their own files.
    """
    from pat_web.local import database

    with database():
        from teams.actions.workspaces import disk
        from teams.queries import selection

        experiments = [selection.numbered(pk) for pk in dict.fromkeys(experiment_ids)]
        for experiment, freed in zip(experiments, disk.free(experiments), strict=True):
            print(f"Experiment {experiment.pk}: {freed}")


def delete(
    experiment_id: ExperimentId,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask.")] = False,
) -> None:
    """Delete an experiment that has ended, with its files, for good."""
    with opened(experiment_id) as experiment:
        from teams.actions.lifecycle import deleting
        from teams.actions.workspaces import disk

        if not yes:
            typer.confirm(f"Delete {experiment.name} for good?", abort=True, err=True)
        deleting.delete(experiment)
        disk.sweep()
        print(f"Experiment {experiment_id} was deleted.")


@contextmanager
def opened(experiment_id: int) -> Iterator["Experiment"]:
    """Open the database and yield the experiment, or raise InputError if there is none."""
    from pat_web.local import database

    with database():
        from teams.queries import selection

        yield selection.numbered(experiment_id)


@contextmanager
def _controlled(name: str) -> Iterator[tuple[str, list["Experiment"]]]:
    """Open the database, and yield what to call the experiment or study, and its experiments."""
    from pat_web.local import database

    with database():
        from teams.queries import selection

        subject = f"Experiment {name}" if name.isdecimal() else f"Study {shown(name)}"
        yield subject, selection.named([name])


def _undecided(name: str, experiments: list["Experiment"]) -> Iterator["Experiment"]:
    """Yield a single experiment whatever its state, and those of a study that still go on."""
    going = False
    for experiment in experiments:
        experiment.refresh_from_db()
        if name.isdecimal() or (experiment.live and not experiment.stop_reason):
            going = True
            yield experiment
    if not going:
        raise InputError(f"Every experiment of {shown(name)} has ended, or is ending.")


def _goes_on() -> str:
    from teams.models import Worker

    return "goes on" if Worker.objects.alive().exists() else "goes on when `pat up` is started"
