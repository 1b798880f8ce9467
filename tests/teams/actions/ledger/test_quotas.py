import pytest

from inputs.faults import InputError
from llm.model import ModelSpec
from sandbox.files import File
from teams.actions import accounts, saved_models
from teams.actions.lifecycle import deleting, extending, launch
from teams.models import Blob, Experiment, ProblemVersion, Step
from teams.queries.posts import files_of
from teams.spec import schema
from tests.support.plans import plan_here
from tests.support.records import MODEL, arm, end, experiment, members, post


def test_a_members_runs_stay_within_their_quota_also_after_a_deletion(db):
    member = accounts.save_person(accounts.Person(name="m", quota=10))
    saved_models.save_model("m", ModelSpec(**MODEL), None)

    def plan(**cap):
        data = {
            "problem": "circle-packing",
            "time_limit": 9,
            "model": "m",
            "arms": [{"team_size": 1}],
        }
        return plan_here(schema.parse(data | cap), member)

    with pytest.raises(InputError, match="max_cost: is required"):
        plan()
    first, second = plan(max_cost=6), plan(max_cost=6)
    run = launch.launch_all([first])[0]
    with pytest.raises(InputError, match="quota of"):
        launch.launch_all([second])
    with pytest.raises(InputError, match="quota of"):
        extending.extend(run, schema.Extension(cost=5))
    end(Experiment.objects, cost=3)
    deleting.delete(run)
    with pytest.raises(InputError, match=r"at most \$7.00"):
        plan(max_cost=8)


def test_deleting_frees_the_files_of_posts_unless_another_run_posted_them_too(db):
    shared, own = {"a.py": File(b"shared")}, {"a.py": File(b"own")}
    kept = post(members(experiment(arm(2, [1])))[0], at=1, files=shared)
    before, run = Blob.objects.count(), experiment(arm(2, [1]))
    for files in (shared, own):
        post(members(run)[0], at=1, files=files)
    deleting.delete(run)
    assert (Blob.objects.count(), files_of(kept)) == (before, shared)


def test_deleting_frees_all_that_no_other_run_needs(db):
    kept = experiment(arm(1, [1]))
    before = [table.objects.count() for table in (Blob, ProblemVersion, Step)]
    deleting.delete(experiment(arm(2, [1, 2], prompt="Other"), version="2"))
    assert [table.objects.count() for table in (Blob, ProblemVersion, Step)] == before
    assert kept.best_submission.blob.files()
    with pytest.raises(InputError, match="has not ended"):
        deleting.delete(experiment(arm(1, [1]), status="running"))
