"""Each Slurm job runs one worker, as `python -m pat_web.slurm.job DATA_FOLDER`."""

import math
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from django.db import Error as DatabaseError
from django.db import connection

from inputs.quantities import format_duration
from pat_web import config
from pat_web.local import host, servers
from pat_web.slurm import allocation
from pat_web.slurm.commands import Slurm, SlurmError
from pat_web.slurm.files import Files, Request
from pat_web.slurm.pool import Note, Stage
from pat_web.terminal import printable, say
from sandbox.files import remove
from sandbox.resources import usable_memory
from teams.runtime import eviction

LOOK_SECONDS = 1.0
FAIR_CHANCE_SECONDS = 60.0  # A worker that can do some waiting work takes it within this time.


class Shift:
    """A shift lasts from when the worker has joined until it has a reason to leave."""

    def __init__(self, files: Files, request: Request, job_id: int, description: str) -> None:
        self._files, self._request, self._job_id = files, request, job_id
        self._plan_hand_over(description)
        self._looked_at = self._busy_at = -math.inf
        self._passed_over: set[str] | None = None  # what has waited ever since it had work
        self._reason: Note | None = None
        self._begun = self._has_worked = False

    def is_over(self) -> bool:
        now = time.monotonic()
        if not self._begun:
            self._begun, self._busy_at, self._looked_at = True, now, now
            self._files.write_note(self._job_id, Note(Stage.WORKING))
            return False  # The worker has yet to claim what is waiting.
        if now - self._looked_at >= LOOK_SECONDS:
            self._looked_at = now
            self._reason = self._reason_to_leave(now)
        if self._reason:
            say(f"This worker {self._reason.detail}")
        return bool(self._reason)

    def ending(self) -> Note:
        if not self._begun:
            return Note(Stage.FAILED, "was ended before its worker had joined.")
        return self._reason or Note(Stage.HANDED_OVER, "was cancelled, pre-empted or drained.")

    def _reason_to_leave(self, now: float) -> Note | None:
        if not self._files.is_started:
            return Note(Stage.HANDED_OVER, "left, as `pat slurm stop` was run.")
        self._look_at_work(now)
        if now - self._busy_at >= self._request.idle_seconds:
            idle = format_duration(self._request.idle_seconds)
            return self._idle(f"left after {idle} with no work.")
        if now >= self._hand_over_at:
            with suppress(SlurmError):  # An administrator may have given the job more time.
                self._plan_hand_over(Slurm.here().describe(self._job_id))
            if self._hand_over_at - time.monotonic() <= LOOK_SECONDS:
                return self._out_of_time(idle_for=now - self._busy_at)
        return None

    def _out_of_time(self, idle_for: float) -> Note:
        why = "left before its time limit."
        if not idle_for:
            return Note(Stage.HANDED_OVER, why)
        if idle_for >= FAIR_CHANCE_SECONDS:
            return self._idle(why)
        if self._passed_over and not self._has_worked:
            return Note(Stage.FAILED, "reached its time limit before it could take any work.")
        return Note(Stage.IDLE, why)

    def _idle(self, why: str) -> Note:
        return Note(Stage.IDLE, why, tuple(sorted(self._passed_over or ())))

    def _plan_hand_over(self, description: str) -> None:
        wait = allocation.times(description).until_hand_over(self._request.hand_over_seconds)
        self._hand_over_at = time.monotonic() + wait

    def _look_at_work(self, now: float) -> None:
        """A worker that can't reach the database is idle, so no job outlives its server by much."""
        from teams.queries import demand, machine

        try:
            if demand.is_busy(machine.home()):
                self._busy_at, self._passed_over, self._has_worked = now, None, True
            elif self._passed_over is None:
                self._passed_over = demand.waiting()
            elif self._passed_over:
                self._passed_over &= demand.waiting()
        except DatabaseError:
            self._passed_over = None
        finally:
            connection.close()


def work(files: Files, request: Request, job_id: int) -> Note:
    """Run the worker in a folder of its own on this node, and return why it left."""
    description = Slurm.here().describe(job_id)
    shift = Shift(files, request, job_id, description)
    _keep_to_the_job(request, description)
    parent = request.scratch and os.path.expandvars(request.scratch)
    data_dir = Path(tempfile.mkdtemp(prefix=f"pat-{job_id}-", dir=parent))
    try:
        (logs := files.logs / str(job_id)).mkdir(exist_ok=True)
        (data_dir / "logs").symlink_to(logs)
        os.environ.update(request.settings, PAT_DATA_DIR=str(data_dir))
        host.serve_deployment(config.load(), ("agents", "evaluations"), until=shift.is_over)
    finally:
        if any(data_dir.glob("workspaces/[0-9]*")) and _may_hold_the_only_copy():
            say(f"{data_dir} is kept on this node, as not all its workspaces were carried away.")
        else:
            remove(data_dir)
    return shift.ending()


def _keep_to_the_job(request: Request, description: str) -> None:
    cpus = allocation.own_cpus(os.sched_getaffinity(0), os.environ, description)
    os.sched_setaffinity(0, cpus)
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # Slurm sets it only if the job has a GPU.
    slots = request.slots or allocation.agent_slots(len(cpus), usable_memory())
    os.environ["PAT_AGENT_SLOTS"] = str(slots)


def _may_hold_the_only_copy() -> bool:
    from teams.queries import machine, whereabouts

    home = machine.home()
    try:
        return whereabouts.uncarried(home).exists() or whereabouts.failed_cargoes(home).exists()
    except DatabaseError:
        return True
    finally:
        servers.disconnect()


def main(data_dir: str) -> None:
    eviction.watch()
    files, job_id = Files(Path(data_dir)), int(os.environ["SLURM_JOB_ID"])
    if not (request := files.request()):
        sys.exit(f"No workers are asked for in {data_dir}, or this node can't see that folder.")
    files.write_note(job_id, Note(Stage.STARTING))
    try:
        note = work(files, request, job_id)
    except Exception as error:
        files.write_note(job_id, Note(Stage.FAILED, f"failed: {printable(str(error))[:1000]}"))
        raise
    if files.is_started:
        files.write_note(job_id, note)
    else:
        files.drop_note(job_id)


if __name__ == "__main__":
    main(*sys.argv[1:])
