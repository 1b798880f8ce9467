"""`pat best`: an experiment's best solution."""

from pathlib import Path
from typing import Annotated

import typer

from pat_web.cli import saving
from pat_web.cli.control import ExperimentId, opened


def best(
    experiment_id: ExperimentId,
    as_patch: Annotated[bool, typer.Option("--patch", help="A patch for `git apply`.")] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A folder; best-ID by default. With --patch a file, or else standard output.",
        ),
    ] = None,
    force: saving.Force = False,
) -> None:
    """Save the best solution's files, or give its patch. Exits with 1 if there is none."""
    from pat_web.local.supervisor import say
    from verifiers.config import PATCH_FILE
    from verifiers.inputs import Fault, InputError

    with opened(experiment_id) as experiment:
        from teams.reporting import patches

        submission = experiment.best_submission
        if submission is None:
            say(f"Experiment {experiment_id} has no valid submission.")
            raise typer.Exit(1)
        if as_patch and not patches.is_patch(submission):
            raise InputError([Fault("--patch", "needs a problem whose starter is a repository")])
        files = submission.blob.files()
        if as_patch and not files[PATCH_FILE].content:
            say("The best submission is the starter itself, so there is no patch.")
            raise typer.Exit(1)
        say(f"Submission {submission.pk}, with a score of {submission.score:.10g}")
        if as_patch:
            output = output or Path("-")
            with saving.new_file(output, force=force) as file:
                file.write(patches.patch(submission))
        else:
            output = output or Path(f"best-{experiment_id}")
            saving.save_folder(output, files, replaceable=files.keys() if force else ())
        if not saving.is_standard_output(output):
            print(output)
