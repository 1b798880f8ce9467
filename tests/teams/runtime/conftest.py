import pytest

from teams.queries import machine
from tests.support.machines import Machines


@pytest.fixture
def machines(transactional_db, settings, tmp_path):
    """The test begins on the machine "a"."""
    settings.PAT_DATA_DIR = tmp_path  # so that it is put back afterwards
    found = Machines(tmp_path / "machines")
    found.go_to("a")
    yield found
    machine.home.cache_clear()
