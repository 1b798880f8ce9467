"""This is Django's Postgres backend, with a pool that recovers at once from a server restart."""

import select
import time
from functools import cached_property
from typing import Any

from django.db import utils
from django.db.backends.postgresql import base
from psycopg import OperationalError
from psycopg.errors import IdleInTransactionSessionTimeout
from psycopg_pool import PoolTimeout


class _Errors(utils.DatabaseErrorWrapper):
    wrapper: base.DatabaseWrapper

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        # It is a lost connection like any other, but would pass for a bug, as an InternalError.
        if isinstance(error, IdleInTransactionSessionTimeout):
            self.wrapper.errors_occurred = True
            raise utils.OperationalError(*error.args) from error
        super().__exit__(kind, error, traceback)


def _looks_sound(connection: Any) -> bool:
    """Return whether a local connection is alive, with no round trip: an ended one is readable.

    A connection over a network gives False, as its other end can vanish without a word.
    """
    if connection.closed or not connection.pgconn.host.startswith(b"/"):
        return False
    waiting = select.poll()
    waiting.register(connection.pgconn.socket, select.POLLIN)
    return not waiting.poll(0)


class DatabaseWrapper(base.DatabaseWrapper):
    _served_at = 0.0  # when any thread last got a connection

    @cached_property
    def wrap_database_errors(self) -> utils.DatabaseErrorWrapper:
        return _Errors(self)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        # The pool's own check (CONN_HEALTH_CHECKS) sleeps twice as long after each dead
        # connection, so it times out on a pool full of them. One dead connection condemns all.
        connection = self._in_turn(conn_params)
        if self.pool is None or _looks_sound(connection):
            return connection
        try:
            self.pool.check_connection(connection)
        except OperationalError:
            self.pool.drain()
            self.pool.putconn(connection)
            return self._in_turn(conn_params)
        return connection

    def _in_turn(self, conn_params: dict[str, Any]) -> Any:
        """Wait for a connection for as long as other threads are getting theirs.

        Thousands of agents may ask at once, as when a run is resumed, and a long line is no fault.
        """
        while True:
            asked_at = time.monotonic()
            try:
                connection = super().get_new_connection(conn_params)
            except PoolTimeout:
                if DatabaseWrapper._served_at < asked_at:
                    raise
            else:
                DatabaseWrapper._served_at = time.monotonic()
                return connection
