"""Each run has its own data folder, and its own Postgres and Redis once a test needs them."""

import gc
import os
import secrets
import shutil
import tempfile
from pathlib import Path

import django
import hypothesis
import pytest

from pat_web import config
from tests.support import clusters, gpus
from tests.support.pages import unwrapped
from tests.support.stack import Stack

# Done on import, since the conftest files below this one load before any hook, and import models.
DATA_DIR = tempfile.mkdtemp(prefix="pat-test-")
# Set to nothing, not removed, so that a developer's .env can't lead tests to real data.
UNSET = ["DATABASE_URL", "REDIS_URL", "PAT_SANDBOX", "PAT_AGENT_SLOTS", "PAT_EVALUATION_SLOTS"]
UNSET += ["PAT_DATABASE_URL", "PAT_REDIS_URL", "PAT_DOCKER_HOST", "PAT_SERVERS_HOST"]
os.environ.update(
    dict.fromkeys(UNSET, ""),
    PAT_DATA_DIR=DATA_DIR,
    DOCKER_HOST=f"unix://{DATA_DIR}/no-engine",  # never the machine's own
    OPENBLAS_NUM_THREADS="1",  # as `pat` sets it: more would only spin, beside the other tests
    PAT_MIN_FREE_DISK="10MB",
    PAT_PROGRAM_MEMORY="16GB",  # so that the same teams start together on any machine
    PAT_TOOLCHAIN="false",  # a large download, which a test asks for with `toolchain = true`
    PAT_SECRET_KEY=secrets.token_urlsafe(48),
    DJANGO_SETTINGS_MODULE="pat_web.settings",
)
os.environ.setdefault(clusters.SHARED_FOLDER, DATA_DIR)  # parallel workers inherit it
django.setup()
# A parallel worker that inherited this would load the settings before it has its own data folder.
del os.environ["DJANGO_SETTINGS_MODULE"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.register_profile(
    "wide", derandomize=False, deadline=None, database=None, max_examples=1_000
)
hypothesis.settings.load_profile("seeded")

NEXT_USES_STACK = pytest.StashKey[bool]()


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run tests marked heavy")
    parser.addoption("--every-race", action="store_true", help="race writers at every statement")
    parser.addoption("--full-size", action="store_true", help="carry a workspace of a gigabyte")
    parser.addoption("--screenshots", type=Path, help="save a picture of each page in this folder")


def pytest_unconfigure():
    shutil.rmtree(DATA_DIR, ignore_errors=True)


def pytest_sessionstart():
    gc.set_threshold(20_000)  # Python's default looks for garbage after every 700 objects


def pytest_itemcollected(item):
    if "chromium" in item.fixturenames:
        item.add_marker("heavy")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        heavy = [item for item in items if item.get_closest_marker("heavy")]
        config.hook.pytest_deselected(items=heavy)
        items[:] = [item for item in items if not item.get_closest_marker("heavy")]
    # Modules that begin with the stack follow each other, to share it. Quick ones fill the end.
    ranks = {}
    for item in items:
        ranks.setdefault(item.path, 0 if "stack" in item.fixturenames else 2)
        if item.get_closest_marker("heavy"):
            ranks[item.path] = min(ranks[item.path], 1)
    items.sort(key=lambda item: ranks[item.path])


def pytest_collection_finish():
    gc.freeze()  # so that no later collection walks the modules and the tests


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item, nextitem):
    item.config.stash[NEXT_USES_STACK] = bool(nextitem) and "stack" in nextitem.fixturenames


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        fixtures = getattr(item, "funcargs", {}).values()
        for stack in {value for value in fixtures if isinstance(value, Stack)}:
            report.sections.append(("pat up", stack.log()))
    return report


@pytest.fixture(scope="session", autouse=True)
def _unwrapped_pages():
    """The `text` of a page from Django's test client is `unwrapped`. Its `content` is as sent."""
    from django.test import Client

    send = Client.request

    def request(client, **environ):
        response = send(client, **environ)
        if not response.streaming and response.get("Content-Type", "").startswith("text/html"):
            response.text = unwrapped(response.text)
        return response

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Client, "request", request)
        yield


@pytest.fixture(scope="session", autouse=True)
def _emptied_without_a_flush():
    """A test that commits its rows has them deleted afterwards."""
    from django.test import TransactionTestCase

    from tests.support.tables import empty_tables

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TransactionTestCase, "_fixture_teardown", lambda _: empty_tables())
        yield


@pytest.fixture(scope="session")
def cache_dir() -> Path:
    """Downloaded programs and environments, shared with other runs."""
    return config.load().cache_dir


@pytest.fixture(scope="session")
def docker_engine():
    """A private engine, which DOCKER_HOST names from now on. Gives a client."""
    from tests.support.docker_engine import private_engine

    with private_engine() as client:
        yield client


@pytest.fixture(scope="session")
def servers():
    """Postgres and Redis at the addresses in Django's settings. Gives their Config."""
    from pat_web.local import servers

    settings = config.load()
    clusters.copy_migrated_cluster(settings.data_dir)
    with servers.running(settings):
        yield settings
        servers.disconnect()


@pytest.fixture(scope="session")
def django_db_setup(servers, django_db_blocker):
    """The whole cluster is thrown away, so tests use its database as `pat up` would."""
    from pat_web.local.servers import migrate

    with django_db_blocker.unblock():
        migrate(servers)


@pytest.fixture(scope="session")
def _shared_stack(servers, django_db_setup, django_db_blocker, tmp_path_factory):
    from tests.support.shared_stack import SharedStack

    shared = SharedStack(servers, tmp_path_factory)
    yield shared
    with django_db_blocker.unblock():
        shared.stop()


@pytest.fixture(scope="module")
def stack(_shared_stack, django_db_blocker, pytestconfig):
    """`pat up` on the tests' database, whose rows the module's tests may read with no marker."""
    with django_db_blocker.unblock():
        yield _shared_stack.lend()
        _shared_stack.take_back(wanted_next=pytestconfig.stash.get(NEXT_USES_STACK, False))


@pytest.fixture
def gpu_machine(tmp_path, monkeypatch):
    """This process takes a made-up machine with GPUs for its own. Gives that machine's root."""
    gpus.make_up_gpus(tmp_path / "machine", monkeypatch)
    yield tmp_path / "machine"
    gpus.forget()
