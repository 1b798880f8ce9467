"""The command, the pages, the API and the export all offer the sources that explain a winner."""

import io
import zipfile
from contextlib import nullcontext

import pytest
from typer.testing import CliRunner

from inputs.faults import InputError
from pat_web import local
from pat_web.cli import app
from teams.actions import accounts
from teams.actions.scoring import rulings
from teams.models import Experiment
from teams.reporting import export
from tests.support.records import arm, experiment, members, post, read, submit, with_sources

pytestmark = pytest.mark.django_db


@pytest.fixture
def run():
    return experiment(arm(2, [None]), arm(1, [None]))


@pytest.fixture
def best(run, tmp_path, monkeypatch):
    """Gives the saved files' texts, or None if the command failed, and what was said."""
    monkeypatch.setattr(local, "database", nullcontext)

    def saved(*options):
        place = tmp_path / str(len(list(tmp_path.iterdir())))
        place.mkdir()
        monkeypatch.chdir(place)
        arguments = list(map(str, ["best", run.pk, *options]))
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        files = {path.name: path.read_text() for path in (place / done.stdout.strip()).iterdir()}
        return None if done.exit_code else files, done.stderr

    return saved


def exported(run):
    archive = zipfile.ZipFile(io.BytesIO(b"".join(export.chunks(run))))
    return {name: archive.read(name) for name in archive.namelist() if name.startswith("sources/")}


def test_the_sources_follow_the_winner_and_stay_out_of_its_solution(run, best):
    alder, solo = members(run)[0], members(run, arm=1)[0]
    honest = with_sources(submit(alder, 5, at=1), opt="honest")
    cheat = with_sources(submit(alder, 9, at=2), opt="cheat")
    other = with_sources(submit(solo, 3, at=1), opt="solo")
    files, said = best()
    assert (list(files), "With --sources" in said) == (["answer.txt"], True)
    assert best("--sources")[0] == {"opt.py": "cheat"}
    for options in (["--arm", "solo"], ["--team", solo.team_id], ["--submission", other.pk]):
        assert best("--sources", *options)[0] == {"opt.py": "solo"}

    rulings.disqualify(cheat, accounts.local_owner(), "It cheats.")
    assert best("--sources")[0] == {"opt.py": "honest"}
    assert exported(run) == {
        f"sources/{honest.pk}/opt.py": b"honest",
        f"sources/{other.pk}/opt.py": b"solo",
    }


def test_a_copy_that_wins_has_the_sources_of_its_maker(run, best, admin_client):
    maker, copier = members(run)
    with_sources(submit(members(run, arm=1)[0], 4, at=1, content="same"), opt="another team's")
    made = with_sources(submit(maker, 5, at=2, content="same"), opt="<script>anneal")
    read(copier, post(maker, at=3, attach=made), at=4)
    copy = with_sources(submit(copier, 5.1, at=5, content="same"), own="a dead end")

    files, said = best("--sources")
    assert files == {"opt.py": "<script>anneal"}
    assert f"when it first handed in this solution, as submission {made.pk}" in said
    assert exported(run)[f"sources/{copy.pk}/opt.py"] == b"<script>anneal"
    token = {"Authorization": f"Bearer {accounts.issue_token(accounts.local_owner())}"}
    given = admin_client.get(f"/api/submissions/{copy.pk}/sources", headers=token).json()
    assert (given["submission"], given["agent"], given["built_on"]) == (made.pk, maker.pk, [])
    assert [file["content"] for file in given["files"]] == ["<script>anneal"]

    address = f"/submissions/{copy.pk}"
    assert f"{address}#sources" in admin_client.get(f"/experiments/{run.pk}").text
    page = admin_client.get(address).text
    assert "alder handed in the same solution first" in page
    assert ("anneal" in page, "<script>anneal" in page) == (True, False)
    assert admin_client.get(f"{address}/source?path=opt.py").content == b"<script>anneal"
    assert admin_client.get(f"{address}/source?path=own.py").status_code == 404
    archive = zipfile.ZipFile(io.BytesIO(admin_client.get(f"{address}/sources").content))
    assert archive.namelist() == ["opt.py"]


def test_a_winner_that_polished_a_teammates_solution_leads_to_that(run, best):
    maker, polisher = members(run)
    made = with_sources(submit(maker, 5, at=1), opt="anneal")
    read(polisher, post(maker, at=2, attach=made), at=3)
    polished = with_sources(submit(polisher, 5.001, at=4), polish="nudge")
    files, said = best("--sources")
    assert files == {"polish.py": "nudge"}
    assert f"work by alder, whose sources --submission {made.pk} gives" in said
    assert exported(run).keys() == {f"sources/{made.pk}/opt.py", f"sources/{polished.pk}/polish.py"}


def test_with_no_sources_it_says_where_to_look(run, best, admin_client):
    winner = submit(members(run)[0], 5, at=1)
    files, said = best("--sources")
    assert (files, "are in that agent's steps" in said) == (None, True)
    assert "#sources" not in admin_client.get(f"/experiments/{run.pk}").text
    assert admin_client.get(f"/submissions/{winner.pk}/sources").status_code == 404
    Experiment.objects.update(start=winner.blob, spec=run.spec | {"start_from": 77})
    assert "look for those of submission 77" in best("--sources")[1]
    with pytest.raises(InputError, match="only one of --patch and --sources"):
        best("--sources", "--patch")
