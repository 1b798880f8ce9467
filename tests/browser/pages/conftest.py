"""These tests visit stored runs, such as those of `tests.support.records`. No worker runs.

So a run that is stored as live stays as it is, a launch leaves its teams waiting, and a test costs
about a second. Each test begins with an empty database.
"""

import pytest

from pat_web.local.servers import disconnect
from tests.support.checking import answer_checks_while_waiting
from tests.support.tables import empty_tables
from tests.support.web_server import web_server


@pytest.fixture(scope="module")
def served(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock(), web_server() as server:
        yield server
    # A request that the server's end cut short keeps its connection, so begin a new pool.
    with django_db_blocker.unblock():
        disconnect()


@pytest.fixture(autouse=True)
def _emptied_afterwards(chromium, served):
    yield
    served.finish_requests()
    empty_tables()


@pytest.fixture(autouse=True)
def _checked_without_a_worker(monkeypatch):
    """A request that waits for a worker to check a problem does that work itself."""
    answer_checks_while_waiting(monkeypatch)
