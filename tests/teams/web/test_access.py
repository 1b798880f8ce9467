import re
import subprocess
import sys
from pathlib import Path

import pytest
from asgiref.sync import async_to_sync
from asgiref.testing import ApplicationCommunicator
from django.conf import settings
from django.db import connection, transaction
from django.http import HttpResponse
from django.test import Client
from django.urls import path as route

from teams.actions import accounts, annotations
from teams.web import urls
from teams.web.routing import websocket_application
from tests.support.records import arm, experiment, members
from tests.support.routes import routes
from tests.support.visitors import WHO, visitor

pytestmark = pytest.mark.django_db

RUN = r"(/api)?/(experiments|teams|agents|submissions)/\d+"
LEAST = [
    (r"\w+ /(healthz|sign-in|shared/.*)", "nobody"),
    (r"\w+ /(account.*|sign-out|analyze|metrics)", "viewer"),
    (rf"\w+ {RUN}/(look|digest/read)", "viewer"),
    (r"\w+ /(people|models/.*)", "administrator"),
    (r"\w+ /launch.*|POST /api/(experiments|estimates)", "member"),
    (r"\w+ /studies/stop|POST /api/(studies|launches)/.*", "member"),
    (r"GET /api/agents/\d+/seat", "its owner"),
    (r"GET (/api/.*|.*/(export|trajectory|plan|descendants))", "viewer"),
    (rf"GET {RUN}.*", "guest"),
    (r"GET .*", "viewer"),
    (rf"\w+ {RUN}.*", "its owner"),
    (r".*", "administrator"),
]


def every_request(run):
    agent = members(run)[0]
    ids = {"experiments": [run.pk], "teams": [agent.team_id], "agents": [agent.pk]}
    return routes(ids | {"submissions": [run.best_submission_id]})


@pytest.mark.parametrize("who", WHO)
def test_every_page_route_and_download_is_open_to_just_those_it_should_be(who, monkeypatch):
    monkeypatch.setattr(connection, "close", lambda: None)  # each request is rolled back
    run = experiment(arm(2, [1]))
    client = visitor(who, run)
    for method, path in every_request(run):
        least = next(each for pattern, each in LEAST if re.fullmatch(pattern, f"{method} {path}"))
        with transaction.atomic():
            status = client.generic(method, path).status_code
            transaction.set_rollback(True)
        refused = status in (401, 403) and path != "/sign-in"
        assert refused == (WHO.index(who) < WHO.index(least)), f"{method} {path}: {status}"


@pytest.mark.parametrize("who", WHO)
def test_a_view_that_names_no_permission_is_for_administrators_only(who, settings):
    class Routes:
        urlpatterns = [route("new", lambda request: HttpResponse()), *urls.urlpatterns]

    settings.ROOT_URLCONF = Routes
    client = visitor(who, experiment(arm(1, [1])))
    expected = 200 if who == "administrator" else 403
    assert client.get("/new").status_code == client.post("/new").status_code == expected


def test_an_unknown_address_asks_for_a_sign_in(client, admin_client):
    assert client.get("/nowhere").status_code == 403
    assert client.get("/api/nowhere").status_code == admin_client.get("/nowhere").status_code == 404


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("who", WHO)
def test_every_websocket_is_open_to_just_those_it_should_be(who):
    run, other = experiment(arm(1, [1])), experiment(arm(1, [1]))
    cookie = visitor(who, run).cookies.get(settings.SESSION_COOKIE_NAME)
    headers = {"host": "localhost", "origin": "http://localhost"}
    headers["cookie"] = cookie.OutputString([]) if cookie else ""

    async def opens(path):
        sent = [(name.encode(), value.encode()) for name, value in headers.items()]
        scope = {"type": "websocket", "path": f"/ws/{path}", "headers": sent}
        socket = ApplicationCommunicator(websocket_application, scope)
        await socket.send_input({"type": "websocket.connect"})
        answer = await socket.receive_output(30)
        await socket.send_input({"type": "websocket.disconnect", "code": 1000})
        await socket.wait(30)
        return answer["type"] == "websocket.accept"

    agent = members(run)[0]
    for path in (f"experiments/{run.pk}", f"teams/{agent.team_id}", f"agents/{agent.pk}"):
        assert async_to_sync(opens)(path) == (who != "nobody")
    for path in ("experiments", f"experiments/{other.pk}"):
        assert async_to_sync(opens)(path) == (who not in ("nobody", "guest"))


def test_a_read_only_link_shows_one_run_until_it_is_withdrawn():
    run, other = experiment(arm(1, [1])), experiment(arm(1, [2]))
    guest = visitor("guest", run)
    assert guest.get(f"/submissions/{other.best_submission_id}").status_code == 403
    annotations.share(run, shared=False)
    assert guest.get(f"/experiments/{run.pk}").status_code == 403


def test_an_invited_person_sets_a_password_and_guessing_it_is_cut_off(admin_client):
    link = admin_client.post("/people", {"do": "add", "name": "Ada"}).context["link"]
    client = Client()
    assert client.post("/sign-in", {"key": link.partition("=")[2]}).url == "/account"
    assert client.post("/account", {"password": "short"}).status_code == 422
    client.post("/account", {"password": "a long enough one"})

    def attempt(password):
        return Client().post("/sign-in", {"name": "ADA", "password": password}).status_code

    assert attempt("a long enough one") == 302
    for _ in range(accounts.MAX_FAILURES):
        Client().get("/sign-in?key=wrong")
    assert attempt("a long enough one") == 429


def test_a_revoked_token_stops_working(admin_client, admin_user):
    token = admin_client.post("/account", {"token": "ci"}).context["token"]
    caller = Client(headers={"Authorization": f"Bearer {token}"})
    assert caller.get("/api/experiments").status_code == 200
    admin_client.post(f"/account/tokens/{admin_user.api_tokens.get().pk}/revoke")
    assert caller.get("/api/experiments").status_code == 401


def test_djangos_checks_for_a_deployment_pass_behind_a_proxy(monkeypatch):
    monkeypatch.setenv("PAT_PUBLIC_URL", "https://pat.example.org/")
    manage = Path(__file__).parents[3] / "manage.py"
    subprocess.run(
        [sys.executable, manage, "check", "--deploy", "--fail-level=WARNING"], check=True
    )


def test_the_owners_link_leads_to_the_launch_form(client):
    key = accounts.issue_link(accounts.local_owner()).partition("=")[2]
    assert client.get("/models").status_code == 403
    assert client.post("/sign-in", {"key": key}, follow=True).redirect_chain[-1][0] == "/launch"
    assert client.get("/models").status_code == 200


def test_a_form_sent_from_another_site_is_refused():
    client = Client(enforce_csrf_checks=True)
    client.force_login(accounts.local_owner())
    response = client.post("/launch", headers={"Origin": "http://127.0.0.1:1"})
    assert response.status_code == 403
    assert "Nothing was changed" in response.text
