import os
from pathlib import Path

import pytest

from sandbox.devices import Devices
from sandbox.protocol import Command

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="Only root's sandboxes get copies.")

COMMAND = Command("", Path(), Path(), 1)


def null_of(devices):
    with devices.lent_to(COMMAND) as arguments:
        return Path(arguments[arguments.index("/dev/null") - 1])


def test_copies_serve_one_command_at_a_time_and_then_the_next(tmp_path):
    devices = Devices(tmp_path)
    first = null_of(devices)
    with devices.lent_to(COMMAND) as arguments:
        assert str(first) in arguments
        assert null_of(devices) != first


def test_copies_that_a_command_changed_serve_no_other(tmp_path):
    devices = Devices(tmp_path)
    changed = null_of(devices)
    changed.chmod(0)
    assert null_of(devices).stat().st_mode & 0o777 == 0o600
    assert not changed.exists()
