import os
import signal
import subprocess
from pathlib import Path

import pytest

from sandbox import system_calls
from sandbox.files import FOLDER, opened


def test_a_file_in_memory_keeps_its_bytes_and_is_not_inherited():
    with os.fdopen(system_calls.memfd_create(b"test"), "r+b", buffering=0) as file:
        file.write(b"kept")
        assert os.pread(file.fileno(), 9, 0) == b"kept"
        assert not os.get_inheritable(file.fileno())


def test_a_process_is_signalled_by_its_folder_until_it_has_gone():
    with (
        subprocess.Popen(["sleep", "60"]) as process,
        opened(Path(f"/proc/{process.pid}"), FOLDER) as folder,
    ):
        system_calls.pidfd_send_signal(folder, signal.SIGTERM)
        assert process.wait() == -signal.SIGTERM
        with pytest.raises(ProcessLookupError):
            system_calls.pidfd_send_signal(folder, signal.SIGTERM)
