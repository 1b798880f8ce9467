import pytest

from teams.reporting import diffusion
from tests.support.records import (
    CRASH,
    OUTAGE,
    UNSTARTED,
    arm,
    err,
    experiment,
    members,
    post,
    read,
    submit,
)


@pytest.fixture
def team(db):
    """b copies a's posted solution at once, c builds on it, and d copies it an hour later."""
    a, b, c, d = members(experiment(arm(4, [None]), time_limit=7_200))
    shared = post(a, at=20, attach=submit(a, 5, at=10))
    submit(c, 1, at=15)
    for reader in (b, c, d):
        read(reader, shared, at=30)
    submit(b, 5, at=40)
    submit(c, 8, at=50)
    submit(d, 5, at=4_000)
    return a.team


def test_herding_counts_teammates_who_hand_in_the_same_files_in_time(team):
    [herd] = diffusion.of_team(team, 600).herds
    assert (herd.teammates, herd.readers, herd.followers) == (3, 3, 1)
    assert diffusion.of_team(team, 5_000).herds[0].followers == 2
    [whole] = diffusion.of_experiment(team.experiment, 600).arms
    assert (whole.mean_herding, whole.on_one_score) == (pytest.approx(1 / 3), 3)


def test_gains_and_lineage_follow_reads_and_hashes(team):
    found = diffusion.of_team(team, 600)
    assert [(gain.before, gain.score, gain.origin) for gain in found.gains] == [
        (None, 5, "copied"),
        (1, 8, "built"),
    ]
    assert [(part.score, part.origin, part.post) for part in found.lineage] == [
        (5, "start", None),
        (8, "built", 1),
    ]
    assert (found.held[0], found.held[-1], found.found[-1]) == (0, 2, 3)


def test_the_pages_show_it(team, admin_client):
    assert "1 of 3" in admin_client.get(f"/teams/{team.pk}/diffusion").text
    page = admin_client.get(f"/experiments/{team.experiment_id}/diffusion?window=2h")
    assert "67%" in page.text
    assert "This page uses 10m" in admin_client.get(f"/teams/{team.pk}/diffusion?window=x").text


def test_it_leaves_out_the_teams_that_reports_do(db):
    """The first release stored a team as lost even if the scorer had crashed on its file."""
    run = experiment(arm(2, [5, None, None, UNSTARTED]))
    err(members(run, team=2)[0], CRASH)
    err(members(run, team=3)[0], OUTAGE)
    [whole] = diffusion.of_experiment(run, 600).arms
    assert [each.number for each in whole.teams] == [1, 2]
