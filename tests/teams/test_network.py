"""A problem that opens the network, from who may save it to what its run's record says."""

import io
import json
import zipfile
from dataclasses import replace

import pytest
from django.contrib.auth.models import User
from django.test import Client

from inputs.faults import InputError
from pat_web.shared_servers import SharedServers
from sandbox.network.guard import Cover
from sandbox.network.proxy import Request
from teams.actions import accounts
from teams.actions.ledger import network as log
from teams.actions.ledger import steps
from teams.actions.lifecycle import deleting, recovery
from teams.actions.lifecycle.leases import LeaseLost
from teams.models import Agent, NetworkRequest, SavedModel, network
from teams.planning import estimates, plans, reruns
from teams.queries.network import own_servers, totals
from teams.queries.problems import unpacked
from teams.reporting import export, exported
from teams.reporting.options import Options
from teams.runtime import prompts
from teams.runtime.workspaces.software import Software
from teams.spec import schema
from tests.support import reports
from tests.support.experiments import write_problem
from tests.support.records import MODEL, arm, experiment, members
from verifiers.problem import load

pytestmark = pytest.mark.django_db

DOCS = "docs.example.org:443"


def visitor(role):
    user = accounts.save_person(accounts.Person(name=role, role=role))
    client = Client(headers={"Authorization": f"Bearer {accounts.issue_token(user)}"})
    client.force_login(user)
    return client


@pytest.fixture
def opened(tmp_path):
    return write_problem(tmp_path / "open", settings='agent.network = ["Docs.example.org:443"]')


def test_a_bad_list_is_refused_at_its_entry(tmp_path):
    bad = {r"network\[1\].* needs a port": [DOCS, "pypi.org"], "network.* 100": [DOCS] * 101}
    for number, (words, listed) in enumerate(bad.items()):
        folder = tmp_path / str(number)
        write_problem(folder, settings=f"agent.network = {listed}")
        with pytest.raises(InputError, match=words):
            load(folder)


def test_a_member_has_no_way_to_bring_such_a_problem_in(opened):
    client, run = visitor("member"), experiment(arm(1, [1]), network=[DOCS])
    run.owner = User.objects.get(username="member")
    run.spec["problem"] = opened
    run.save()
    spec = {"problem": opened, "time_limit": 60, "arms": [{"team_size": 1, "harness": "search"}]}
    form = {"problem": opened, "time_limit": "1m", "arms[0].team_size": 1}
    assert client.post("/problems", {"zip": io.BytesIO(b"PK")}).status_code == 403
    for answer in (
        client.post("/api/experiments", spec, "application/json"),
        client.post(f"/api/experiments/{run.pk}/rescore", {"problem": opened}, "application/json"),
        client.post(f"/launch?again={run.pk}", form),
    ):
        assert answer.status_code == 422 and "only an administrator" in answer.text


def test_the_launcher_and_the_agents_are_told_what_is_open(opened, problem):
    agent = members(experiment(arm(1, [1])))[0]
    for folder, is_open in (opened, True), (problem, False):
        spec = {"problem": folder, "time_limit": 60, "model": MODEL, "arms": [{"team_size": 1}]}
        outline = plans.outline(schema.parse(spec), accounts.local_owner())
        prompt = prompts.opening(agent, outline.problem, Software())
        assert (DOCS in str(estimates.estimate(outline).warnings)) is is_open
        assert (f"only these addresses: {DOCS}." in prompt) is is_open
        assert ("The sandbox has no network." in prompt) is not is_open


def test_a_rescoring_keeps_the_list(opened, tmp_path):
    run = experiment(arm(1, [1]))
    same = unpacked(run.problem)
    config = same.config.model_copy(update={"agent": load(tmp_path / "open").config.agent})
    with pytest.raises(InputError, match=r"must keep its \[agent\] network"):
        reruns.require_rescorable(run, replace(same, config=config))


def test_pat_knows_its_own_servers(settings):
    settings.PAT_REDIS_URL, settings.PAT_PUBLIC_URL = "redis://:secret@queue", "https://pat.example"
    log.note_web_server(["web"], 1111)
    log.note_web_server(["web", "[::1]"], 8765)
    settings.PAT_PUBLIC_URL = ""  # A worker need not have it.
    settings.PAT_SHARED_SERVERS = SharedServers("10.0.0.7", 20_001, 20_002, "", "")
    SavedModel.objects.create(label="m", config={"base_url": "http://GPU:8000/v1"})
    found = {str(server.address): server.cover for server in own_servers()}
    listeners = ("web:8765", "[::1]:8765", "127.0.0.1:8765", "queue:6379", "localhost:5432")
    assert {found[each] for each in (*listeners, "localhost:2375")} == {Cover.EVERY_PRIVATE}
    assert found["10.0.0.7:20001"] == found["10.0.0.7:20002"] == Cover.EVERY_PRIVATE
    assert found["pat.example:443"] == found["pat.example:80"] == Cover.ITS_OWN
    assert found["127.0.0.1:443"] == found["127.0.0.1:80"] == Cover.ITS_OWN
    assert found["gpu:8000"] == Cover.ITS_PRIVATE and "web:1111" not in found


def test_a_flood_is_summed_up_and_hides_no_listed_address(start, claim, monkeypatch):
    monkeypatch.setattr(network, "MAX_LOGGED", 2)
    [lease] = claim(start((1, 1)))
    steps.record_reply(lease, 1, steps.Reply())
    for number in range(6):
        log.begin(lease, Request("GET", f"host{number}", 80, "/"))
    for _ in range(3):
        key = log.begin(lease, Request("CONNECT", "docs", 443, allowed=True))
        log.end(lease, key, Request(sent=1, received=10))
    assert list(NetworkRequest.objects.values_list("step", "host", "count", "received")) == [
        *((1, "host0", 1, 0), (1, "host1", 1, 0)),
        *((1, "", 4, 0), (1, "docs", 3, 30)),
    ]
    assert list(totals(lease.agent).values()) == [9, 6, 3, 30]
    recovery.take_back_agents(Agent.objects.all())
    with pytest.raises(LeaseLost):
        log.begin(lease, Request())


def test_the_log_is_shown_exported_and_deleted_with_its_run(tmp_path):
    run, client = experiment(arm(2, [1]), network=[DOCS]), visitor("viewer")
    agent = members(run)[0]
    asked = {"number": 1, "at": 7, "step": 1, "host": "evil", "port": 80, "path": "/<b>"}
    agent.network_requests.create(**asked, method="GET", allowed=False, detail="It is not listed.")
    for page in f"/agents/{agent.pk}", f"/agents/{agent.pk}/network?refused":
        text = client.get(page).text
        assert "evil:80" in text and "/&lt;b&gt;" in text and "1 refused" in text
    for page in f"/experiments/{run.pk}", f"/api/experiments/{run.pk}", "/problems/number":
        text = client.get(page).text
        assert DOCS in text and "a way to meet" in text
    [listed] = client.get(f"/api/agents/{agent.pk}/network").json()["items"]
    (path := tmp_path / "export.zip").write_bytes(b"".join(export.chunks(run)))
    with zipfile.ZipFile(path) as archive:
        row = json.loads(archive.read("network.jsonl"))
    assert asked.items() <= listed.items() and asked.items() <= row.items()
    assert exported.record(path, Options()).network == (DOCS,)
    deleting.delete(run)
    assert not NetworkRequest.objects.exists()


def test_a_report_says_that_teams_could_meet_and_keeps_closed_runs_apart():
    closed, opened = (experiment(arm(2, [1, 2]), network=each) for each in ([], [DOCS]))
    assert "teams never met" in reports.methods(closed)
    assert "a way to meet" in reports.warnings(opened)
    paragraph = reports.methods(opened).split("## Options")[0]
    assert f"could reach {DOCS}" in paragraph and "never met" not in paragraph
    assert len(reports.arms(closed, opened, pool_unlike="true")) == 2
    assert "different addresses open" in reports.warnings(closed, opened, pool_unlike="true")
