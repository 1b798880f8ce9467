import json
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from pat_web import config
from pat_web.local import folder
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


def test_a_command_names_the_other_machine_that_holds_its_folder(tmp_path):
    stack, no_pid = Stack(tmp_path), 2**22 + 1
    settings = replace(config.load(), data_dir=stack.data_dir)
    with folder.hold(settings, folder.Service.SITE):
        folder.write(settings, folder.Record(no_pid, folder.Service.SITE, "", machine="login2"))
        assert "in use by pat on login2" in stack.pat("token").stderr
        with (
            pytest.raises(folder.FolderInUse, match="on login2"),
            folder.hold(settings, folder.Service.SITE),
        ):
            pass
