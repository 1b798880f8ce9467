"""These functions add real workers to a stack, each with a data folder of its own."""

import subprocess
from contextlib import contextmanager

from teams.actions.scheduling import workers
from teams.models import Worker
from tests.support.stack import PAT
from tests.support.waiting import wait_for


@contextmanager
def machine(stack, folder, *options, **settings):
    env = stack.env | settings | {"PAT_DATA_DIR": str(folder)}
    with subprocess.Popen([*PAT, "worker", *options], env=env, stdout=subprocess.PIPE) as process:
        try:
            assert b"has joined" in process.stdout.readline()
            yield process
        finally:
            process.terminate()


def drain_own_worker(stack):
    """So that only the machines which a test adds take agents."""
    if "agents" in stack.pids():
        workers.drain(Worker.objects.get(role="agents", pid=stack.pids()["agents"]).pk)
        wait_for(lambda: "agents" not in stack.pids())


def drain_busy_worker(worker_id):
    """Return once its agents know, which is when a whole heartbeat has come after the drain."""
    workers.drain(worker_id)
    beats, latest = set(), Worker.objects.filter(pk=worker_id).values_list("seen_at", flat=True)
    wait_for(lambda: beats.add(latest.get()) or len(beats) == 3)
