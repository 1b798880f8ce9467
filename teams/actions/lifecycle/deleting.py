"""The owner of a run that has ended can free its workspaces, or delete it."""

from collections.abc import Collection
from contextlib import suppress
from itertools import islice

from django.db import transaction
from django.db.models import F, ProtectedError

from forum.models import Forum, Post
from inputs.faults import Fault, InputError
from teams.actions import blobs, drafts, locks
from teams.actions.lifecycle import control
from teams.actions.messages import events
from teams.actions.workspaces import homes
from teams.models import (
    Account,
    Agent,
    DeletedTally,
    Evaluation,
    Experiment,
    ProblemVersion,
    SavedModel,
    Submission,
    WithdrawnStart,
)
from teams.models.submissions import DISQUALIFIED
from teams.queries import tallies

BLOBS_AT_ONCE = 500


def free_workspaces(experiments: Collection[Experiment]) -> None:
    """Give up these runs' workspaces, which each machine then deletes as it sweeps.

    This raises InputError, and frees none, if one of the runs has not ended.
    """
    ids = [experiment.pk for experiment in experiments]
    with transaction.atomic():
        locks.take_runs(ids)
        _require_ended(ids)
        housed = Agent.objects.filter(team__experiment__in=ids).exclude(home="")
        housed.update(workspace_freed=True, workspace_bytes=0)
        for pk in ids:
            events.experiment_changed(pk)
    homes.drop_copies(Agent.objects.filter(team__experiment__in=ids, workspace_freed=True))


def delete(experiment: Experiment) -> None:
    """Delete the run, with all that no other run needs. Raise InputError if it has not ended."""
    pk = experiment.pk
    free_workspaces([experiment])  # first, as deleting gigabytes under the lock would stall runs
    with transaction.atomic():
        locks.take_runs([pk])
        _require_ended([pk])
        experiment = control.as_it_is(pk)
        submissions = Submission.objects.filter(team__experiment=pk)
        prompts = Agent.objects.filter(team__experiment=pk).exclude(prompt=None)
        versions = {experiment.problem, experiment.launched_problem}
        versions |= set(
            ProblemVersion.objects.filter(pk__in=submissions.values("evaluations__problem"))
        )
        with_files = Post.objects.filter(forum__team__experiment=pk).exclude(files_digest="")
        digests = {
            *with_files.values_list("files_digest", flat=True),
            *submissions.values_list("blob", flat=True),
            *prompts.values_list("prompt", flat=True),
        }
        forums = list(experiment.teams.values_list("forum", flat=True))
        models = [
            *experiment.arms.values_list("kinds__saved_model", flat=True),
            experiment.judge_model_id,
        ]
        _note_withdrawn_starts(pk)
        totals = tallies.of_runs(Experiment.objects.filter(pk=pk))
        # These go first, as a worker that claims one locks it before its team.
        Evaluation.objects.filter(submission__in=submissions).delete()
        experiment.delete()
        Forum.objects.filter(pk__in=forums).delete()
        SavedModel.objects.filter(
            pk__in=filter(None, models), listed=False, kinds=None, judged=None
        ).delete()
        spent = F("spent_on_deleted") + experiment.cost
        Account.objects.filter(user=experiment.owner_id).update(spent_on_deleted=spent)
        _keep_tallies(totals)
        events.experiment_changed(pk)
    drafts.forget_run(pk)
    with transaction.atomic():
        locks.take(locks.Lock.BLOBS)  # which a launch shares from before it finds its version
        for version in versions:
            with suppress(ProtectedError):  # another experiment has it
                version.delete()
    waiting = iter(
        digests | {version.blob_id for version in versions} | {experiment.start_id or ""}
    )
    while batch := list(islice(waiting, BLOBS_AT_ONCE)):
        blobs.release(batch)


def _require_ended(ids: Collection[int]) -> None:
    live = Experiment.objects.filter(pk__in=ids, status__in=Experiment.LIVE).order_by("pk")
    if faults := [Fault("", f"Experiment {run.pk} has not ended. Stop it first.") for run in live]:
        raise InputError(faults)


def _keep_tallies(totals: tallies.Totals) -> None:
    for (counter, label), amount in sorted(totals.items()):  # the order in which they are locked
        tally, _ = DeletedTally.objects.get_or_create(counter=counter, label=label)
        DeletedTally.objects.filter(pk=tally.pk).update(amount=F("amount") + amount)


def _note_withdrawn_starts(pk: int) -> None:
    """Other runs keep a copy of what they started from, so a ruling on it outlives this run."""
    numbers = Experiment.objects.exclude(start=None).values_list("spec__start_from", flat=True)
    withdrawn = Submission.objects.filter(team__experiment=pk, pk__in=set(numbers), score=None)
    WithdrawnStart.objects.bulk_create(
        WithdrawnStart(number=each.pk, disqualified=each.verdict == DISQUALIFIED)
        for each in withdrawn
    )
