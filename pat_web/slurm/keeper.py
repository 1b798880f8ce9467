"""The keeper replaces the jobs that end, and brings back idle workers when there is work."""

import copy
import logging
import math
import time
from collections.abc import Collection

from pat_web.slurm.commands import PENDING, Listed, Slurm, SlurmError
from pat_web.slurm.files import Files, Request
from pat_web.slurm.pool import Pool

logger = logging.getLogger(__name__)

PASS_SECONDS = 2.0
ASK_SECONDS = 30.0  # between calls of squeue, which burden a controller that a whole site shares
REMEDY = "`pat slurm status` says why, and `pat slurm start` tries again."


class Keeper:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._asked_at = -math.inf

    def tend(self, waiting: Collection[str]) -> None:
        """Make one pass. `waiting` names the work that waits for a worker."""
        files = self._files
        with files.turn():
            if not (request := files.request()):
                return
            pool = files.pool()
            before = copy.deepcopy(pool)
            gone: set[int] = set()
            # This comes before the notes, as a job writes its last and ends.
            if (listed := self._listed(request, pool)) is not None:
                gone = {job.id for job in pool.jobs} - {job.id for job in listed}
                self._adopt(listed, pool)
            notes = {job.id: note for job in pool.jobs if (note := files.note(job.id))}
            for ending in pool.follow_jobs(notes, gone, time.time()):
                logger.info("Slurm: %s", ending)
            pool.follow_work(request.workers, waiting)
            if pool != before:
                files.write_pool(pool)
            for job_id in notes.keys() - {job.id for job in pool.jobs}:
                files.drop_note(job_id)
            if pool.given_up and not before.given_up:
                logger.warning("Slurm's jobs keep failing, so no more are submitted. %s", REMEDY)
            try:
                fill(files, request, pool)
            except SlurmError as error:
                if str(error) != before.refusal:
                    logger.warning("A worker's job was not submitted, and will be later. %s", error)

    def _listed(self, request: Request, pool: Pool) -> list[Listed] | None:
        """Return the jobs that Slurm has, or None if it is not asked now or does not answer."""
        if not (pool.jobs or pool.refusal) or time.monotonic() - self._asked_at < ASK_SECONDS:
            return None
        self._asked_at = time.monotonic()
        try:
            return Slurm(request.environment).jobs(self._files.job_name)
        except SlurmError as error:
            logger.info("Slurm: %s", error)
            return None

    def _adopt(self, listed: list[Listed], pool: Pool) -> None:
        """Count the jobs that a busy controller took although sbatch gave up waiting for it."""
        known = {job.id for job in pool.jobs}
        for job in listed:
            if job.id not in known:
                note = self._files.note(job.id)
                if job.state == PENDING or (note and not note.final):
                    pool.submitted(job.id)


def fill(files: Files, request: Request, pool: Pool) -> None:
    """Submit the jobs that the pool lacks, or raise SlurmError. The caller has its turn."""
    slurm = Slurm(request.environment)
    while pool.lacking(time.time()):
        try:
            pool.submitted(slurm.submit(files.sbatch_options(request), files.script(request)))
        except SlurmError as error:
            pool.refused(str(error), time.time())
            raise
        finally:
            files.write_pool(pool)
