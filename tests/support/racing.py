"""These tools race two writers on two connections, and leave the order of events to no clock.

The first writer is stopped after one of its SQL statements. The second then runs until it has ended
or waits for a lock of the first, and after that both go on.
"""

import re
import threading
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from unittest import mock

import psycopg
from django.db import connection, transaction

from inputs.faults import InputError
from teams.actions.lifecycle.leases import LeaseLost

PATIENCE = 60  # seconds, after which a writer counts as stuck
LOCKS_OR_WRITES = re.compile(r"\b(INSERT|UPDATE|DELETE|pg_advisory\w+)\b")
BOOKKEEPING = re.compile(r"SAVEPOINT|^SELECT pg_notify")

_this_thread = threading.local()


class Lane:
    """A lane is a thread with its own connection, which runs one writer at a time."""

    def __init__(self):
        self._thread = ThreadPoolExecutor(1)
        self._backend = self._thread.submit(_backend).result()

    def start(self, writer, after_statement=None):
        return self._thread.submit(_write, writer, after_statement)

    def is_blocked(self):
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_blocking_pids(%s) <> '{}'", [self._backend])
            return cursor.fetchone()[0]

    def close(self):
        self._thread.submit(lambda: connection.close()).result(PATIENCE)
        self._thread.shutdown()


class Track:
    """A track has two lanes. Each race starts from the rows that were there when it opened."""

    def __init__(self, first, second):
        self._first, self._second = first, second
        self._restoring = _save_tables()

    def stopping_points(self, writer):
        """Run the writer alone, and return the statements after which a race may stop it.

        These are its first, each that locks or writes, and the one before each of those. They are
        keyed by their numbers, from 1.
        """
        self._restore()
        sent = []
        self._first.start(writer, sent.append).result(PATIENCE)
        return {
            number: sql
            for number, sql in enumerate(sent, 1)
            if number == 1 or any(map(LOCKS_OR_WRITES.search, sent[number - 1 : number + 1]))
        }

    def race(self, first, stop_after, second):
        """Run one race. Whatever a writer raises is raised here, unless it is a refusal."""
        self._restore()
        sent, stopped, released = [], Future(), threading.Event()

        def after_statement(sql):
            sent.append(sql)
            if len(sent) == stop_after:
                stopped.set_result(None)
                assert released.wait(PATIENCE), "the second writer neither ended nor met a lock"

        running = [self._first.start(first, after_statement)]
        try:
            wait([stopped, *running], PATIENCE, FIRST_COMPLETED)
            running.append(self._second.start(second))
            while wait(running[1:], 0.01).not_done and not self._second.is_blocked():
                pass
        finally:
            released.set()
            wait(running, PATIENCE)
        for writer in running:
            writer.result(0)

    def _restore(self):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute(self._restoring)


@contextmanager
def open_track():
    # Django's `execute_wrapper` would miss what `actions/statements.py` sends.
    execute = psycopg.Cursor.execute

    def watched(cursor, sql, *args, **kwargs):
        result = execute(cursor, sql, *args, **kwargs)
        after_statement = getattr(_this_thread, "after_statement", None)
        if after_statement and not BOOKKEEPING.search(sql):
            after_statement(" ".join(sql.split()))
        return result

    lanes = Lane(), Lane()
    try:
        with mock.patch.object(psycopg.Cursor, "execute", watched):
            yield Track(*lanes)
    finally:
        for lane in lanes:
            lane.close()
        with connection.cursor() as cursor:
            cursor.execute("DISCARD TEMP")


def _write(writer, after_statement):
    _this_thread.after_statement = after_statement
    with suppress(InputError, LeaseLost):
        writer()


def _backend():
    connection.ensure_connection()
    return connection.connection.info.backend_pid


def _save_tables():
    """Copy pat's tables, and return the SQL that puts their rows back."""
    tables = [t for t in connection.introspection.table_names() if t.startswith(("teams", "forum"))]
    with connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"CREATE TEMP TABLE saved_{table} AS TABLE {table}")
    return ";".join(f"DELETE FROM {t}; INSERT INTO {t} TABLE saved_{t}" for t in tables)
