"""Modules that follow each other share one `pat up`, which takes seconds of CPU to start."""

import redis
from django.core.management import call_command
from django.db import connections

from sandbox.files import remove
from teams.actions import accounts
from teams.models import Agent, Check, Evaluation, Experiment, WebServer, Worker
from tests.support.stack import Stack
from tests.support.tables import empty_tables


class SharedStack:
    """This lends a stack on the tests' database. Each module finds it with no rows and no files."""

    def __init__(self, servers, folders):
        self._servers, self._folders = servers, folders
        self._stack = None

    def lend(self):
        if self._stack is None:
            with redis.Redis.from_url(self._servers.redis_url) as queues:
                queues.flushall()  # earlier tests queued tasks that no worker took
            self._stack = Stack(
                self._folders.mktemp("stack"),
                DATABASE_URL=self._servers.database_url,
                REDIS_URL=self._servers.redis_url,
            ).start()
            self._pids = self._stack.pids()
        else:
            self._stack.sign_in_url = self._stack.url + accounts.issue_link(accounts.local_owner())
        self._stack.token = accounts.issue_token(accounts.local_owner())
        return self._stack

    def take_back(self, *, wanted_next):
        """Empty the stack for the next module. Stop it if that is not wanted, or not safe."""
        if wanted_next and self._is_untouched_and_idle():
            self._empty()
        else:
            self.stop()

    def stop(self):
        if stack := self._stack:
            self._stack = None
            try:
                stack.stop()
            finally:
                call_command("flush", interactive=False, verbosity=0)
                connections.close_all()

    def _is_untouched_and_idle(self):
        pending = (
            Experiment.objects.filter(status__in=Experiment.LIVE),
            Agent.objects.filter(status__in=Agent.BUSY),
            Evaluation.objects.filter(progress__in=Evaluation.PENDING),
            Check.objects.all(),
            Worker.objects.exclude(pid__in=self._pids.values()),
        )
        return (
            self._stack.process.poll() is None
            and self._stack.pids() == self._pids
            and not any(rows.exists() for rows in pending)
        )

    def _empty(self):
        """Row ids go on counting, so nothing that a process has cached is taken for a new row."""
        # A sweep that found `problems` would take them for deleted, and clear the shared cache.
        for folder in ("added", "problems", "workspaces"):
            for path in (self._stack.data_dir / folder).glob("*"):
                remove(path)
        empty_tables(Worker, WebServer)
