"""How many jobs are submitted, and when."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from pat_web.slurm.pool import REFUSED_SECONDS, RETRY_SECONDS, STEADY_SECONDS, Note, Pool, Stage

WORKING, FAILED, CANCELLED = Note(Stage.WORKING), Note(Stage.FAILED), Note(Stage.HANDED_OVER)
ids = itertools.count(1)


def filled(pool, now):
    new = [next(ids) for _ in range(pool.lacking(now))]
    for job_id in new:
        pool.submitted(job_id)
    return new


@given(
    workers=st.integers(1, 5),
    fates=st.lists(st.sampled_from([None, FAILED, WORKING, Note(Stage.STARTING)]), min_size=1),
    ending_at_once=st.integers(1, 5),
)
def test_jobs_that_only_fail_come_to_an_end(workers, fates, ending_at_once):
    pool, submitted, fate = Pool(workers), 0, itertools.cycle(fates)
    for now in range(0, 3_000, 10):
        pool.follow_work(workers, {f"check {now}"})
        submitted += len(filled(pool, now))
        assert len(pool.jobs) <= workers
        gone = [job.id for job in pool.jobs[:ending_at_once]]
        pool.follow_jobs({pk: note for pk in gone if (note := next(fate))}, gone, now)
    assert pool.given_up and not pool.jobs
    assert len(RETRY_SECONDS) < submitted <= workers * (len(RETRY_SECONDS) + 1)


def test_jobs_that_fail_together_are_one_failure_and_a_steady_job_undoes_it():
    pool = Pool(10)
    pool.follow_jobs({}, filled(pool, 0), 0)
    assert pool.failures == 1 and pool.lacking(RETRY_SECONDS[0] - 1) == 0
    notes = dict.fromkeys(filled(pool, 100), WORKING)
    pool.follow_jobs(notes, [], 100)
    assert pool.failures == 1
    pool.follow_jobs(notes, [], 100 + STEADY_SECONDS)
    assert pool.failures == 0
    pool.follow_jobs(notes, notes, 1_000)  # Their nodes are lost, which is not their fault.
    assert pool.lacking(1_000) == 10


def test_a_job_that_hands_over_is_replaced_at_once_however_often():
    pool = Pool(1)
    for now in range(20):
        (job,) = filled(pool, now)
        pool.follow_jobs({job: CANCELLED}, [], now)


def test_an_idle_worker_comes_back_only_for_work_that_it_has_not_passed_over():
    pool = Pool(2)
    one, other = filled(pool, 0)
    pool.follow_jobs({one: Note(Stage.IDLE, passed_over=("run 1",)), other: WORKING}, [], 1)
    pool.follow_work(2, {"run 1"})
    assert pool.lacking(1) == 0
    pool.follow_work(2, set())  # It is paused, and then resumed.
    assert pool.lacking(2) == 0
    pool.follow_work(2, {"run 1"})
    assert pool.lacking(3) == 1


def test_work_that_arrives_as_the_last_worker_leaves_is_not_stranded():
    pool = Pool(1)
    (job,) = filled(pool, 0)
    pool.follow_work(1, {"run 1"})
    pool.follow_jobs({job: Note(Stage.IDLE)}, [], 1)
    pool.follow_work(1, {"run 1"})
    assert pool.lacking(1) == 1


def test_a_refused_job_is_offered_again_later():
    pool = Pool(1)
    pool.refused("The controller is down.", 0)
    assert not filled(pool, 1) and filled(pool, REFUSED_SECONDS)
    assert pool.refusal == ""
