"""A worker tells the end of its Slurm job from a plain stop, and from the end of a suspension."""

import subprocess
import sys

import pytest

PROGRAM = """
import os, signal, sys, threading
from teams.runtime import eviction

eviction.watch()
eviction.WARNING_SECONDS = 30 if len(sys.argv) == 3 else 0.05
if "continued" in sys.argv:
    os.kill(os.getpid(), signal.SIGCONT)
if "stopped" in sys.argv:  # only after a command has died of the same signal
    threading.Timer(0.05, eviction.note_stop).start()
print(eviction.is_under_way(), eviction.is_under_way())
"""


@pytest.mark.parametrize("events", [["continued", "stopped"], ["continued"], ["stopped"]])
def test_only_a_stop_that_follows_sigcont_is_an_eviction(events):
    said = subprocess.check_output([sys.executable, "-c", PROGRAM, *events], text=True)
    assert said.split() == [str(len(events) == 2)] * 2
