import re
import sys

import psutil
import pytest

from pat_web.config import SetupError
from pat_web.local import supervisor as module
from pat_web.local.supervisor import Program, Supervisor
from tests.support.waiting import wait_for


def python(code, **options):
    return Program("toy", [sys.executable, "-u", "-c", code], re.compile("ERROR"), **options)


def test_a_child_that_dies_at_the_start_is_reported_with_its_last_words(tmp_path):
    with Supervisor(tmp_path) as supervisor:
        supervisor.start(python("raise SystemExit('no such table')"))
        with pytest.raises(SetupError, match=r"(?s)toy could not start.*no such table"):
            supervisor.wait_until(lambda: False, "nothing")


def test_a_child_that_ignores_the_request_to_stop_is_killed(tmp_path):
    deaf = "import signal, time; signal.signal(15, signal.SIG_IGN); print('deaf'); time.sleep(99)"
    with Supervisor(tmp_path) as supervisor:
        child = supervisor.start(python(deaf, stop_seconds=0.1))
        wait_for(lambda: child.last_lines)
    assert not psutil.pid_exists(child.process.pid)


def test_logs_are_bounded_and_only_alarms_reach_the_terminal(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(module, "LOG_BYTES", 1000)
    chatty = "print('all is well\\n' * 2000 + 'ERROR 100%s'); import time; time.sleep(99)"
    with Supervisor(tmp_path) as supervisor:
        child = supervisor.start(python(chatty))
        supervisor.tend()
        shown = wait_for(lambda: capsys.readouterr().err)
    assert shown.strip() == "[toy] ERROR 100%s"
    assert child.log.read_text().endswith("ERROR 100%s\n")
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) <= 2000


def test_a_child_that_reports_progress_is_given_time_to_stop(tmp_path, capsys):
    slow = """
import signal, time
from pat_web.local.supervisor import ask_for_time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
ask_for_time("2 workspaces to carry")
signal.sigwait([signal.SIGTERM])
time.sleep(0.5)
"""
    with Supervisor(tmp_path) as supervisor:
        child = supervisor.start(python(slow, stop_seconds=0))
        wait_for(lambda: child.last_lines)
    assert child.process.returncode == 0
    assert "[toy] Still stopping: 2 workspaces to carry" in capsys.readouterr().err
