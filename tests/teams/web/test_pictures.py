from teams.actions import blobs
from teams.models import Agent, Submission, Worker
from teams.queries.problems import problem_of
from teams.web.pictures import picture_of


def test_a_picture_is_drawn_only_while_a_worker_for_evaluations_runs(
    transactional_db, start, worker, checking_worker
):
    run = start((1, 1), problem="circle-packing")
    agent, files = Agent.objects.get(), problem_of(run).starter_solution()
    place = {"number": 1, "step_number": 1, "call_index": 0, "at": 1}
    submission = Submission.objects.create(
        team=agent.team, agent=agent, blob_id=blobs.store_files(files), **place
    )
    assert picture_of(submission) is None
    Worker.objects.update(role="evaluations")
    assert b"<circle" in picture_of(submission)
