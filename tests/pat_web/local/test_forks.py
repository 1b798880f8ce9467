"""A fork is made only in a process with one thread, so each test runs a small host of its own."""

import signal
import subprocess
import sys
import textwrap

import psutil

from tests.support.processes import living
from tests.support.waiting import wait_for

HOST = """
import os, re, signal, sys, threading, time, weakref
from contextlib import closing
from pathlib import Path
from pat_web.local.supervisor import Program, Supervisor, fork

def toy(main, **options):
    command = [sys.executable, "-c", "print('a new process')"]
    return Program("toy", command, re.compile("ERROR"), main=main, **options)

logs = Path(sys.argv[1])
"""


def host(folder, code):
    command = [sys.executable, "-c", HOST + textwrap.dedent(code), folder]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def printed(folder, code):
    return host(folder, code).communicate(timeout=120)[0]


def test_a_fork_is_as_apart_from_its_host_as_any_child_and_is_restarted_as_a_new_one(tmp_path):
    said = printed(
        tmp_path,
        """
        held, passed, private = (os.open(logs, os.O_RDONLY) for _ in range(3))
        signal.signal(signal.SIGTERM, lambda *_: None)

        def main():
            print("open:", *(os.path.isdir(f"/dev/fd/{fd}") for fd in (held, passed, private)))
            print("own session:", os.getsid(0) == os.getpid(), file=sys.stderr)
            print(os.environ["GIVEN"], "in", os.getcwd())
            os.kill(os.getpid(), signal.SIGTERM)

        program = toy(main, pass_fds=(passed,), environment={"GIVEN": "given"})
        with closing(fork(program, logs, (held,))) as waiting, Supervisor(logs) as supervisor:
            supervisor.start(program, fork=waiting).finish(time.monotonic() + 60)
            supervisor.tend()
            while "new process" not in (logs / "toy.log").read_text():
                time.sleep(0.02)
        """,
    )
    assert "toy ended with signal 15; restarting it" in said
    assert (tmp_path / "toy.log").read_text().splitlines() == [
        "open: True True False",
        "own session: True",
        f"given in {tmp_path}",
        "a new process",
    ]


def test_a_fork_waits_for_its_threads_cleans_up_after_itself_and_keeps_its_status(tmp_path):
    said = printed(
        tmp_path,
        """
        def main():
            weakref.finalize(main, print, "cleaned up", end="")
            threading.Timer(0.1, print, ["the thread ended"]).start()
            sys.exit(79)

        program = toy(main)
        with closing(fork(program, logs)) as waiting, Supervisor(logs) as supervisor:
            supervisor.start(program, fork=waiting).finish(time.monotonic() + 60)
            print(waiting.poll())
        """,
    )
    assert said == "79\n"
    assert (tmp_path / "toy.log").read_text() == "the thread ended\ncleaned up\n"


def test_a_fork_that_fails_stops_the_start_with_its_traceback(tmp_path):
    said = printed(
        tmp_path,
        """
        program = toy(lambda: __import__("a_broken_page"))
        with closing(fork(program, logs)) as waiting, Supervisor(logs) as supervisor:
            supervisor.start(program, fork=waiting)
            supervisor.wait_until(lambda: False, "nothing")
        """,
    )
    assert "No module named 'a_broken_page'" in said.partition("toy could not start")[2]


def test_a_fork_that_is_never_started_does_nothing_and_ends_with_its_host(tmp_path):
    code = """
        given_up, orphan = (fork(toy((logs / "ran").touch), logs) for _ in range(2))
        given_up.close()
        print(given_up.poll(), orphan.pid, flush=True)
        signal.pause()
        """
    with host(tmp_path, code) as process:
        try:
            status, orphan = map(int, process.stdout.readline().split())
            standing_by = [psutil.Process(orphan)]
        finally:
            process.kill()
    wait_for(lambda: not living(standing_by))
    assert status == -signal.SIGKILL
    assert not (tmp_path / "ran").exists()


def test_a_fork_is_seen_to_end_though_the_host_was_started_with_sigchld_ignored(tmp_path):
    code = """
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.alarm(60)
        fork(toy(print), logs).close()
        print("closed")
        """
    assert printed(tmp_path, code) == "closed\n"
