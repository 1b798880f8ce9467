"""An agent gets a read-only copy of its best submission, in case it forgets how it got there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sandbox.files import place, remove
from teams.actions.lifecycle.leases import Lease
from teams.models import Agent, Submission
from teams.queries.machine import workspaces_root

MOUNT = "/best"


class BestFiles:
    def __init__(self, agent: Agent, folder: Path) -> None:
        self.folder = folder
        self.submission: Submission | None = None
        self._agent = Agent.objects.filter(pk=agent.pk).select_related("best_submission")

    def refresh(self) -> None:
        best = self._agent.get().best_submission
        if best and best != self.submission:
            for old in list(self.folder.iterdir()):
                remove(old)
            # Through a second instance, so that the one that is kept does not hold the bytes.
            place(self.folder, Submission.objects.get(pk=best.pk).blob.files())
            self.submission = best


@contextmanager
def open_best_files(lease: Lease) -> Iterator[BestFiles]:
    """Yield a copy for this lease alone, so a worker that was only frozen can't touch the next."""
    root = workspaces_root() / "best"
    for epoch in range(lease.epoch + 1):
        remove(root / f"{lease.agent.pk}.{epoch}")
    folder = root / f"{lease.agent.pk}.{lease.epoch}"
    folder.mkdir(parents=True)
    try:
        best = BestFiles(lease.agent, folder)
        if lease.agent.step_count:
            best.refresh()
        yield best
    finally:
        remove(folder)
