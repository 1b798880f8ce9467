"""The keeper's count of jobs stays true to what Slurm has."""

import pytest

from pat_web.slurm import keeper, pool
from pat_web.slurm.commands import PENDING, Listed, Slurm, SlurmError
from pat_web.slurm.files import Files, Request
from pat_web.slurm.pool import Note, Pool, Stage


@pytest.mark.parametrize("state", [PENDING, "RUNNING"])
def test_a_job_that_slurm_took_without_answering_is_not_submitted_again(
    state, tmp_path, monkeypatch
):
    files = Files(tmp_path)
    queue = [Listed(1, "RUNNING", "1:00", "node")]  # It has handed over, and is about to end.

    def submit(*_):
        queue.append(Listed(len(queue) + 1, state, "1:00", "node"))
        if state != PENDING:
            files.write_note(len(queue), Note(Stage.WORKING))
        raise SlurmError("Socket timed out on send/recv operation")

    monkeypatch.setattr(Slurm, "submit", submit)
    monkeypatch.setattr(Slurm, "jobs", lambda *_: list(queue))
    monkeypatch.setattr(keeper, "ASK_SECONDS", 0)
    monkeypatch.setattr(pool, "REFUSED_SECONDS", 0)
    with files.turn():
        files.write_request(Request(2, [], "python", 600, 300, None, None, {}, {}))
        files.write_pool(Pool(wanted=2))
    for _ in range(5):
        keeper.Keeper(files).tend(waiting=())
    assert [job.id for job in files.pool().jobs] == [job.id for job in queue[1:]] == [2, 3]
