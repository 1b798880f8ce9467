"""The run's best, where confirmation refutes the best by search."""

from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from inputs.faults import InputError
from pat_web import local
from pat_web.cli import app
from teams.models import Submission, Team
from teams.queries import results
from teams.queries.privacy import Clearance
from tests.support.records import CRASH, arm, experiment, members, submit

pytestmark = pytest.mark.django_db


@pytest.fixture
def run():
    solos, pairs = [(0.96, 0.989), (0.95, 0.97), None], [(1.0, 0.36), (0.99, CRASH)]
    return experiment(arm(1, solos), arm(2, pairs, name="pairs"))


@pytest.fixture
def best(run, tmp_path, monkeypatch):
    """Gives the saved answer, which is its search score, and what was said."""
    monkeypatch.setattr(local, "database", nullcontext)

    def saved(*options):
        arguments = ["best", run.pk, "--output", tmp_path, "--force", *options]
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        return None if done.exit_code else (tmp_path / "answer.txt").read_text(), done.stderr

    return saved


def test_a_refuted_winner_gives_way_and_pat_says_so(run, best):
    answer, said = best()
    assert answer == "0.96"
    assert "has the best search score, 1, but confirmation refutes it, at 0.36" in said
    assert "a search score of 0.96 and a confirmed score of 0.989" in said

    result = results.result(run.pk, Clearance.PUBLIC)
    assert (result.best.confirmed_score, result.refuted_best.score) == (0.989, 1)
    assert "takes its place" in result.warnings[0].text
    assert "failed in confirmation for 1 of 4 teams" in result.warnings[1].text


def test_it_takes_an_arm_a_team_or_a_submission(run, best):
    earlier = submit(members(run)[0], 0.5, at=1)
    answer, said = best("--arm", "pairs")
    assert answer == "1.0"
    assert "a confirmed score of 0.36, which is clearly worse" in said
    assert best("--team", members(run, team=2)[0].team_id)[0] == "0.95"
    assert best("--submission", earlier.pk) == (
        "0.5",
        f"Submission {earlier.pk}, with a search score of 0.5 and no confirmed score.\n",
    )
    assert best("--team", members(run, team=3)[0].team_id)[0] is None


def test_what_is_not_of_this_run_is_refused(best):
    other = experiment(arm(1, [5]))
    for options, words in (
        (["--arm", "trios"], "Its arms are: solo, pairs"),
        (["--team", Team.objects.get(experiment=other).pk], "has no team with the id"),
        (["--submission", other.best_submission_id], "has no submission"),
        (["--arm", "solo", "--team", 1], "only one of"),
    ):
        with pytest.raises(InputError, match=words):
            best(*options)


def test_every_page_that_names_the_runs_best_names_the_same(run, admin_client):
    winner, refuted = (Submission.objects.get(score=score).pk for score in (0.96, 1))
    other = experiment(arm(1, [(0.98, 0.98)]))
    page = admin_client.get(f"/experiments/{run.pk}").text
    assert f"/submissions/{winner}/download" in page
    assert f"start={winner}" in page
    assert "takes its place" in page
    for path in ("/problems/number", f"/compare?run={run.pk}&run={other.pk}"):
        page = admin_client.get(path).text
        assert f'/submissions/{winner}"' in page
        assert f'/submissions/{refuted}"' not in page
    assert "the best of the run" in admin_client.get(f"/submissions/{winner}").text
    assert "the best of the run" not in admin_client.get(f"/submissions/{refuted}").text
    listed = admin_client.get("/experiments?sort=best").text
    assert listed.index("0.9890000") < listed.index("0.9800000")
