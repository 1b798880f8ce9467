"""`pat best` saves the best solution of an experiment, an arm or a team, or its sources."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inputs.faults import InputError
from pat_web.cli import saving
from pat_web.cli.control import ExperimentId, opened
from pat_web.terminal import say

if TYPE_CHECKING:
    from sandbox.files import Files
    from teams.models import Experiment, Submission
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
    as_sources: Annotated[
        bool, typer.Option("--sources", help="The source files that made it, in its place.")
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A folder; best-ID or best-ID-sources by default. With --patch a file, or else "
            "standard output.",
        ),
    ] = None,
    force: saving.Force = False,
) -> None:
    """Save the best solution's files, sources or patch. It exits with 1 if there is none."""
    from verifiers.config import PATCH_FILE

    if sum(each is not None for each in (arm, team, submission)) > 1:
        raise InputError("Give only one of --arm, --team and --submission.")
    if as_patch and as_sources:
        raise InputError("Give only one of --patch and --sources.")
    with opened(experiment_id) as experiment:
        from teams.models import Submission
        from teams.queries.leaderboard import leaderboard
        from teams.reporting import patches, sources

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
        if as_sources:
            files = _source_files(chosen)
        elif sources.behind(chosen):
            say("With --sources, this command saves the source files that made it.")
        if as_patch:
            output = output or Path("-")
            with saving.new_file(output, force=force) as file:
                file.write(patches.patch(chosen))
        else:
            output = output or Path(f"best-{experiment_id}{'-sources' * as_sources}")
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


def _source_files(chosen: "Submission") -> "Files":
    """Return its source files, and say whose they are and what they lack. With none, exit."""
    from teams.reporting import sources

    found = sources.behind(chosen)
    if found is None:
        say(f"It has no sources. {sources.why_none(chosen)}")
    else:
        first = found.submission
        when = f"These are the files that {first.agent.name} had at its step {first.step_number}"
        copied = f", when it first handed in this solution, as submission {first.pk}"
        say(f"{when}{copied * (first != chosen)}.")
        if found.left_out:
            say(f"These were over the limits, and were not stored:\n{found.left_out}")
    for each in sources.built_on(chosen):
        author = each.submission.agent.name
        say(f"It seems to build on work by {author}, whose sources --submission {each.pk} gives.")
    if found is None or not found.listing:
        raise typer.Exit(1)
    return found.files()


def _both_scores(entry: "Entry") -> str:
    opening = f"Submission {entry.submission_id}, with a search score of {entry.score:.10g}"
    if entry.confirmed is None:
        return f"{opening} and no confirmed score."
    gap = ", which is clearly worse" if entry.gap else ""
    return f"{opening} and a confirmed score of {entry.confirmed:.10g}{gap}."
