import os

import pytest

from teams.actions.lifecycle import recovery
from teams.models import Worker

NO_SUCH_PID = 2**22 + 1  # above the kernel's limit


@pytest.mark.parametrize(
    ("host", "pid", "taken"),
    [("here", NO_SUCH_PID, 1), ("here", os.getpid(), 0), ("elsewhere", NO_SUCH_PID, 0)],
    ids=["gone", "living", "on another machine"],
)
def test_only_a_worker_known_to_be_gone_loses_its_lease_early(start, claim, host, pid, taken):
    claim(start((1, 1)))
    Worker.objects.update(host=host, pid=pid)
    recovery.expire_vanished("here")
    assert recovery.take_back_from_the_dead() == taken
