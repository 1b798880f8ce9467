"""`pat best` saves the best solution of an experiment, or of one of its arms or teams."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inputs.faults import InputError
from pat_web.cli import saving
from pat_web.cli.control import ExperimentId, opened
from pat_web.terminal import say

if TYPE_CHECKING:
    from teams.models import Experiment
    from teams.queries.leaderboard import Entry, Leaderboard

LARGEST_ID = 2**62


def best(
    experiment_id: ExperimentId,
    arm: Annotated[str | None, typer.Option(metavar="NAME", help="The best of this arm.")] = None,
    team: Annotated[
        int | None, typer.Option(metavar="ID", min=1, max=LARGEST_ID, help="The best of this team.")
    ] = None,
    submission: Annotated[
        int | None, typer.Option(metavar="ID", min=1, max=LARGEST_ID, help="This very submission.")
    ] = None,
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
    """Save the best solution's files, or give its patch. It exits with 1 if there is none."""
    from verifiers.config import PATCH_FILE

    if sum(each is not None for each in (arm, team, submission)) > 1:
        raise InputError("Give only one of --arm, --team and --submission.")
    with opened(experiment_id) as experiment:
        from teams.models import Submission
        from teams.queries.leaderboard import leaderboard
        from teams.reporting import patches

        board = leaderboard(experiment)
        entry, subject = _chosen(experiment, board, arm, team, submission)
        if board.provisional:
            say("Provisional: not every team has ended and been scored.")
        if entry is None:
            say(f"{subject} has no valid {'score' if submission else 'submission'}.")
            raise typer.Exit(1)
        chosen = Submission.objects.get(pk=entry.submission_id)
        if as_patch and not patches.is_patch(chosen):
            raise InputError("needs a problem whose starter is a repository", field="--patch")
        files = chosen.blob.files()
        if as_patch and not files[PATCH_FILE].content:
            say(f"Submission {chosen.pk} is the starter itself, so there is no patch.")
            raise typer.Exit(1)
        say(_both_scores(entry))
        if as_patch:
            output = output or Path("-")
            with saving.new_file(output, force=force) as file:
                file.write(patches.patch(chosen))
        else:
            output = output or Path(f"best-{experiment_id}")
            saving.save_folder(output, files, replaceable=files.keys() if force else ())
        if not saving.is_standard_output(output):
            print(output)


def _chosen(
    experiment: "Experiment",
    board: "Leaderboard",
    arm: str | None,
    team_id: int | None,
    submission_id: int | None,
) -> tuple["Entry | None", str]:
    """Return the chosen entry, and a name for where it was sought. Mention a replaced winner."""
    from teams.models import Submission

    def absent(option: str, what: str) -> InputError:
        return InputError(f"experiment {experiment.pk} has no {what}", field=option)

    if submission_id:
        found = Submission.objects.filter(pk=submission_id, team__experiment=experiment).first()
        if found is None:
            raise absent("--submission", f"submission {submission_id}")
        return board.entry_of(found), f"Submission {submission_id}"
    if team_id:
        if not experiment.teams.filter(pk=team_id).exists():
            raise absent("--team", f"team with the id {team_id}, which is in a team's address")
        return board.by_team.get(team_id), f"Team {team_id}"
    subject = f"Experiment {experiment.pk}"
    if arm is not None:
        arms = {each.name: each.pk for each in experiment.arms.all()}
        if arm not in arms:
            raise absent("--arm", f"such arm. Its arms are: {', '.join(arms)}")
        board, subject = board.of_arm(arms[arm]), f"The arm {arm}"
    if board.replacement:
        say(board.replacement)
    return board.winner, subject


def _both_scores(entry: "Entry") -> str:
    opening = f"Submission {entry.submission_id}, with a search score of {entry.score:.10g}"
    if entry.confirmed is None:
        return f"{opening} and no confirmed score."
    gap = ", which is clearly worse" if entry.gap else ""
    return f"{opening} and a confirmed score of {entry.confirmed:.10g}{gap}."
