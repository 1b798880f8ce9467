"""Most of these tests ask a web server in this process about stored runs. No worker runs."""

import pytest
from django.db import connection, transaction

from pat import Client, client, polling
from pat import connection as client_connection
from pat_web.local.installation import model_tables
from pat_web.local.servers import disconnect
from teams.actions import accounts
from tests.support.checking import answer_checks_while_waiting
from tests.support.unreliable import UnreliableProxy
from tests.support.web_server import web_server


@pytest.fixture(autouse=True)
def _no_settings_and_no_pauses(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("PAT_URL", "PAT_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(client_connection, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(polling, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(client, "PREPARING_PAUSE", 0.05)


@pytest.fixture(scope="module")
def _server(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        with web_server() as server:
            yield server
        disconnect()


@pytest.fixture
def served(_server, monkeypatch):
    """A request that waits for a worker to check a problem does that work itself."""
    answer_checks_while_waiting(monkeypatch)
    yield _server
    _server.finish_requests()
    with transaction.atomic(), connection.cursor() as cursor:
        for table in model_tables():
            cursor.execute(f'DELETE FROM "{table}"')


@pytest.fixture
def proxy(served):
    with UnreliableProxy(served.url) as proxy:
        yield proxy


@pytest.fixture(name="client")
def _client(proxy):
    with Client(proxy.url, accounts.issue_token(accounts.local_owner())) as client:
        yield client
