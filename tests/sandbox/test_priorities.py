import math
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from sandbox import kernel_files, priorities
from sandbox.protocol import Command
from tests.support.waiting import wait_for

ORDINARY = 1024


def command(timeout=10, *, background=True):
    return Command("", Path(), Path(), timeout, background=background)


@pytest.mark.parametrize(("commands", "cores"), [(2, 2), (8, 2), (60, 2), (100, 16), (1000, 64)])
def test_a_crowd_weighs_between_half_a_program_and_one_for_each_core(commands, cores):
    weight = priorities.cpu_shares(priorities.niceness_among(commands, cores))
    assert ORDINARY / 2 < commands * weight / cores < ORDINARY


def test_a_command_is_ranked_among_those_that_run_when_it_starts():
    with ExitStack() as running:
        crowd = [command()] * 4 * len(os.sched_getaffinity(0))
        given = [running.enter_context(priorities.niceness_of(each)) for each in crowd]
        others = (command(math.inf), command(background=False))
        assert [running.enter_context(priorities.niceness_of(each)) for each in others] == [5, 0]
    with priorities.niceness_of(command()) as afterwards:
        assert (given[0], given[-1], afterwards) == (2, 8, 2)


def test_a_session_is_lowered_although_the_kernel_first_says_to_try_again(monkeypatch):
    written = []

    def write(path, value):
        written.append((Path(path).name, value))
        if len(written) == 1:
            raise BlockingIOError

    monkeypatch.setattr(kernel_files, "write", write)
    with (
        subprocess.Popen("cat", stdin=subprocess.PIPE, start_new_session=True) as child,
        priorities.lowered(child.pid, 3),
    ):
        wait_for(lambda: written == [("autogroup", 3)] * 2)
