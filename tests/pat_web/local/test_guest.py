import json
import subprocess
import sys

import psutil
import pytest

from tests.support.processes import living
from tests.support.stack import Stack
from tests.support.waiting import wait_for

# Prints the number of users when it has joined, and again for each line that it is sent.
GUEST = """
import sys
from pat_web import local

with getattr(local, sys.argv[1])():
    from django.contrib.auth.models import User

    print(User.objects.count(), flush=True)
    for name in sys.stdin:
        User.objects.create(username=name)
        print(User.objects.count(), flush=True)
"""


def guest(stack, needs):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    return subprocess.Popen([sys.executable, "-c", GUEST, needs], env=stack.env, **pipes)


def hosted(stack):
    host = psutil.Process(json.loads((stack.data_dir / "server.json").read_text())["pid"])
    return [host, *host.children(recursive=True)]


def test_commands_share_one_private_database_until_the_last_leaves(tmp_path):
    stack = Stack(tmp_path).with_tables()
    with guest(stack, "database") as first, guest(stack, "database") as second:
        assert first.stdout.readline() == second.stdout.readline() == "0\n"
        processes = hosted(stack)
        starter, other = (first, second) if processes[0].ppid() == first.pid else (second, first)
        starter.communicate()
        assert other.communicate("ann\n")[0] == "1\n"
    assert first.returncode == second.returncode == 0
    assert living(processes) == []


@pytest.mark.heavy
def test_a_killed_command_takes_its_private_workers_with_it(tmp_path):
    stack = Stack(tmp_path).with_tables()
    with guest(stack, "deployment") as command:
        assert command.stdout.readline() == "0\n"
        assert set(stack.pids()) == {"postgres", "redis", "agents", "evaluations", "reconciler"}
        processes = hosted(stack)
        command.kill()
    wait_for(lambda: not living(processes))
