"""The keeper replaces the jobs that end, and brings back idle workers when there is work."""

import copy
import logging
import math
import time
from collections.abc import Collection

from pat_web.slurm.commands import Slurm, SlurmError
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
            gone = self._gone(request, pool)  # before the notes, as a job writes its last and ends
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

    def _gone(self, request: Request, pool: Pool) -> set[int]:
        """Name the jobs that Slurm has ended. A job is never given up because squeue fails."""
        if not pool.jobs or time.monotonic() - self._asked_at < ASK_SECONDS:
            return set()
        self._asked_at = time.monotonic()
        try:
            listed = Slurm(request.environment).jobs(self._files.job_name)
        except SlurmError as error:
            logger.info("Slurm: %s", error)
            return set()
        return {job.id for job in pool.jobs} - {job.id for job in listed}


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
