"""`pat disqualify` and `pat rescore` correct an experiment's scores."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from inputs.faults import InputError, some_of
from pat_web.cli import numbers
from pat_web.cli.control import ExperimentId, opened
from pat_web.terminal import printable

if TYPE_CHECKING:
    from teams.models import Submission
    from teams.queries.ruling_preview import Change, Preview

MOST_NAMED = 20


def disqualify(
    submission_id: Annotated[int, typer.Argument(metavar="SUBMISSION", min=1, max=2**62)],
    reason: Annotated[str, typer.Option(help="Why. It is kept on record.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Undo the latest ruling on it.")] = False,
    descendants: Annotated[
        bool, typer.Option("--descendants", help="Also all that descend from it, after a preview.")
    ] = False,
    spare: Annotated[
        list[int] | None,
        typer.Option(metavar="ID", help="Take it as clean. May be repeated."),
    ] = None,
    titles: Annotated[
        bool, typer.Option("--titles", help="Count a post as read once its title can be seen.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the preview.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask after the preview.")] = False,
) -> None:
    """Take a submission, and all others of the same files, out of its experiment's rankings."""
    from pat_web.cli import following
    from pat_web.local import database, deployment

    for name, given in {"--spare": spare, "--titles": titles, "--dry-run": dry_run}.items():
        if given and (undo or not descendants):
            raise InputError("goes only with --descendants, and without --undo", field=name)
    with database() if dry_run else deployment():  # workers are needed to confirm a new winner
        from teams.actions import accounts
        from teams.actions.scoring import rulings
        from teams.models import Submission
        from teams.queries import ruling_preview
        from teams.queries.privacy import Clearance
        from teams.queries.results import result

        submission = Submission.objects.filter(pk=submission_id).first()
        if submission is None:
            raise InputError(f"there is no submission {submission_id}", field="SUBMISSION")
        if dry_run:
            _show_preview(submission, spare or [], titles=titles)
            return
        if undo:
            rulings.reinstate(submission, accounts.local_owner())
            if (submission := Submission.objects.get(pk=submission_id)).verdict == "disqualified":
                print(printable(f"Another ruling still covers it. {submission.feedback}"))
        elif descendants:
            rulings.checked_reason(reason)
            seen = _show_preview(submission, spare or [], titles=titles)
            if not yes:
                typer.confirm("Disqualify them?", abort=True, err=True)
            count = rulings.disqualify_with_descendants(
                submission, accounts.local_owner(), reason, spare=spare or [], titles=titles
            )
            print(ruling_preview.outcome(count, seen))
        else:
            rulings.disqualify(submission, accounts.local_owner(), reason)
        following.wait_for_late_scores([submission.team.experiment_id])
        print(following.describe(result(submission.team.experiment_id, Clearance.ADMINISTRATOR)))


def _show_preview(submission: "Submission", spare: list[int], *, titles: bool) -> int:
    """Print the preview, and return how many submissions it lists."""
    from teams.queries import ruling_preview

    preview = ruling_preview.preview(ruling_preview.proposal(submission, spare, titles=titles))
    for line in _preview_lines(preview):
        print(printable(line))
    return len(preview.submissions)


def _preview_lines(preview: "Preview") -> Iterator[str]:
    yield f"Submissions to disqualify ({len(preview.submissions):,}):"
    for each in preview.submissions:
        score = "no score" if each.score is None else f"score {each.score:.10g}"
        yield f"  {each.id}, by {each.agent_name} of {each.team_name}, {score}. {each.why}"
    if preview.posts:
        yield "Posts that may tell of it (if a title does, add --titles):"
        yield from (f"  #{post.number} by {post.author}: {post.title}" for post in preview.posts)
    yield "Best search scores:"
    yield f"  The run: {_change(preview.best)}"
    yield from (f"  {team.team_name}: {_change(team)}" for team in preview.teams)
    for words, names in {
        "Spared": [str(each.id) for each in preview.spared],
        "Other teams' submissions with a descendant's files, which stay": [
            str(each.id) for each in preview.lookalikes
        ],
        "Runs that began from these files, and need rulings of their own": [
            f"{run.id} ({run.name})" for run in preview.started_runs
        ],
    }.items():
        if names:
            yield f"{words}: {some_of(names, MOST_NAMED)}."
    if preview.live:
        yield "The run is live, so descendants that are handed in later are disqualified too."


def _change(change: "Change") -> str:
    before, after = (
        f"{best.score:.10g} (submission {best.submission})" if best else "none"
        for best in (change.before, change.after)
    )
    return f"stays {before}" if before == after else f"from {before} to {after}"


def rescore(
    experiment_id: ExperimentId,
    problem: Annotated[str, typer.Argument(help="The corrected problem: a slug, folder or zip.")],
    cost: Annotated[
        float | None,
        numbers.decimal("Dollars to add to the cap, for a scorer's model."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Score all of an experiment's submissions again. The earlier verdicts are kept."""
    from pat_web.cli import following, judging
    from pat_web.local import deployment

    with judging.found(problem) as corrected, deployment(), opened(experiment_id) as experiment:
        from teams.actions import accounts
        from teams.actions.scoring import rulings
        from teams.planning import reruns
        from teams.spec.schema import added_cost

        added = added_cost(cost)
        following.wait_for_late_scores([experiment_id])
        ready = reruns.correction(experiment, accounts.local_owner(), corrected, judging.checker())
        rulings.rescore(experiment, ready, added)
        following.follow([experiment_id], private=False)
        following.conclude([experiment_id], as_study=False, as_json=as_json)
