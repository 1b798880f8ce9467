import pytest

from inputs.faults import InputError
from teams.actions import blobs
from teams.models import Agent, Submission
from tests.support.machines import repository_problem


def test_a_run_of_a_repositorys_folder_starts_from_a_submission_to_the_same_commit(start, tmp_path):
    problem = repository_problem(tmp_path / "first", {"a.txt": "1"})
    agent = Agent.objects.get(team__experiment=start((1, 1), problem=problem))
    place = {"number": 1, "step_number": 1, "call_index": 0, "at": 1}
    best = Submission.objects.create(
        team=agent.team,
        agent=agent,
        blob_id=blobs.store_files({}),
        verdict="valid",
        score=1,
        **place,
    )
    assert start((1, 1), problem=problem, start_from=best.pk).start_id == best.blob_id
    with pytest.raises(InputError, match="target_score: is already reached"):
        start((1, 1), problem=problem, start_from=best.pk, target_score=1)
    other = repository_problem(tmp_path / "second", {"a.txt": "2"})
    with pytest.raises(InputError, match="not to this problem as it is now"):
        start((1, 1), problem=other, start_from=best.pk)
