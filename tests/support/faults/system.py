"""These faults hit a stack's own processes. Each returns once what it broke has restarted."""

import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from enum import StrEnum

import psutil
import psycopg
import redis
from psycopg.rows import namedtuple_row

from pat_web import config
from pat_web.local import address, postgres
from pat_web.local import redis as private_redis
from pat_web.local.supervisor import Program, tethered
from tests.support.processes import living
from tests.support.waiting import wait_for

PATIENCE = 180
POWER_CUT_SECONDS = 5  # longer than a team's clock may run on


class SystemFault(StrEnum):
    AGENTS = "agent worker killed"
    EVALUATIONS = "evaluation worker killed"
    RECONCILER = "reconciler killed"
    WEB = "web server killed"
    EVERYTHING = "all of pat up killed"
    REDIS_WIPED = "Redis wiped"
    REDIS = "Redis killed"
    POSTGRES_RESTARTED = "Postgres restarted"
    POSTGRES = "Postgres killed"
    FROZEN = "agent worker frozen"


@dataclass(frozen=True)
class Incident:
    """An incident is one fault that was inflicted. Its times come from `time.time`."""

    fault: str
    began: float
    back: float
    down_for: float = 0  # seconds from `began` in which no agent can have worked


class System:
    """A system wraps a Stack that has its own Postgres and Redis."""

    def __init__(self, stack):
        self.stack = stack
        private = {"external_database_url": None, "external_redis_url": None}
        self.config = replace(config.load(), data_dir=stack.data_dir, **private)

    def rows(self, query, *values):
        with psycopg.connect(self.config.database_url, row_factory=namedtuple_row) as database:
            return database.execute(query, values).fetchall()

    def wait_for_steps(self):
        """Wait until every agent that has not ended has taken another step."""
        behind = """
            SELECT 1 FROM teams_agent WHERE status != 'finished'
            AND (answered_at IS NULL OR answered_at < to_timestamp(%s))"""
        since = time.time()
        self._wait_for(lambda: not self.rows(behind, since))

    def suffer(self, fault):
        match fault:
            case SystemFault.EVERYTHING:
                return self._cut_power()
            case SystemFault.FROZEN:
                return self._freeze_worker()
            case SystemFault.REDIS_WIPED:
                with redis.Redis.from_url(self.config.redis_url) as queues:
                    queues.flushall()
                return Incident(fault, time.time(), time.time())
            case SystemFault.POSTGRES_RESTARTED:
                return self._end(fault, "postgres", signal.SIGINT)
        return self._end(fault, fault.name.lower(), signal.SIGKILL)

    def _end(self, fault, name, how):
        victim = self._process(name)
        victim.send_signal(how)
        began = time.time()
        self._wait_for(lambda: self.stack.pids().get(name, victim.pid) != victim.pid)
        down_for = time.time() - began if name in ("agents", "postgres") else 0
        if name == "postgres":
            self._wait_for(lambda: not postgres.connection_error(self.config.database_url))
        elif name == "redis":
            self._wait_for(lambda: not private_redis.connection_error(self.config.redis_url))
        elif name == "web":
            self._wait_for(lambda: address.is_healthy(self.stack.url))
        return Incident(fault, began, time.time(), down_for)

    def _cut_power(self):
        host = psutil.Process(self.stack.process.pid)
        everything = [host, *host.children(recursive=True)]
        for process in everything:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        began = time.time()
        self.stack.process.wait()
        self._wait_for(lambda: not living(everything))
        time.sleep(POWER_CUT_SECONDS)
        down_for = time.time() - began
        self.stack.start()
        return Incident(SystemFault.EVERYTHING, began, time.time(), down_for)

    def _freeze_worker(self):
        """The system counts as back from the start, as a second worker is started at once."""
        worker = self._process("agents")
        held = """
            SELECT a.id FROM teams_agent a JOIN teams_worker w ON w.id = a.worker_id
            WHERE w.pid = %s"""
        self._wait_for(lambda: self.rows(held, worker.pid))
        try:
            began = self._wait_for(lambda: self._freeze_in_transaction(worker))
            agents = len(self.rows(held, worker.pid))
            with self._second_worker():
                self._wait_for(lambda: len(self.rows(held, worker.pid)) < agents)
                down_for = time.time() - began
                self.wait_for_steps()
                worker.resume()
                self.wait_for_steps()
        finally:
            worker.resume()
        return Incident(SystemFault.FROZEN, began, began, down_for)

    def _freeze_in_transaction(self, worker):
        """Freeze the worker while it holds locks. Return the time, or None if it held none."""
        stuck = """
            SELECT 1 FROM pg_stat_activity WHERE state = 'idle in transaction'
            AND backend_xid IS NOT NULL AND application_name = 'pat agents'"""
        worker.suspend()
        began = time.time()
        if self.rows(stuck) and self.rows(stuck):  # twice, as its COMMIT may have been on the way
            return began
        worker.resume()
        return None

    @contextmanager
    def _second_worker(self):
        command = [sys.executable, "-P", "-m", "pat_web.local.roles", "agents"]
        with (
            (self.stack.data_dir / "logs" / "second-worker.log").open("a") as log,
            subprocess.Popen(
                tethered(Program("second worker", command, alarming=re.compile(""))),
                env=self.stack.env,
                cwd=self.stack.folder,
                stdout=log,
                stderr=log,
            ) as worker,
        ):
            try:
                yield
                worker.terminate()
                worker.wait(PATIENCE)
            finally:
                worker.kill()

    def _process(self, name):
        process = psutil.Process(self._wait_for(lambda: self.stack.pids().get(name)))
        assert process.ppid() == self.stack.process.pid, f"{name} is not this stack's"
        return process

    def _wait_for(self, condition):
        return wait_for(condition, PATIENCE)
