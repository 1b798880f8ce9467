"""One stored run has something to show on each of a run's pages."""

from sandbox.files import File
from teams.actions import accounts
from teams.actions.scoring import rulings
from teams.models import Experiment
from tests.support import scheduled_records
from tests.support.records import arm, experiment, members, post, read, step, submit, with_sources
from tests.support.scheduled_records import FORK, scheduled


def rich_run():
    """It is of a study, began from an earlier run's best, and has a fork, posts and a ruling."""
    earlier = experiment(arm(1, [1]), study="sweep", problem="circle-packing")
    arms = arm(2, [None]), scheduled(FORK, [{0.2: 3}, {}], replacements=[{0.1: 4}])
    run = scheduled_records.experiment(*arms, study="sweep", start_from=earlier.best_submission_id)
    Experiment.objects.filter(pk=run.pk).update(start=earlier.best_submission.blob, rescorings=1)
    author, reader = members(run)
    first = with_sources(submit(author, 5, at=10), solve="print(5)")
    made = post(author, at=11, attach=first, files={"notes.txt": File(b"Five")})
    read(reader, made, at=12)
    with_sources(submit(reader, 6, at=13), solve="print(6)")
    cheat = submit(author, 900, at=14)
    post(author, at=15, attach=cheat)
    results = [{"text": "Done", "data": {"submission": cheat.pk, "post": made.number}}]
    step(author, at=14, calls=[{"id": "1", "name": "submit", "arguments": "{}"}], results=results)
    rulings.disqualify_with_descendants(cheat, accounts.local_owner(), "Forged")
    run.refresh_from_db()
    return run
