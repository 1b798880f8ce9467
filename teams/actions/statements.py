"""The writes of every step and the polls of an idle system use prepared SQL, and not the ORM.

Building these with the ORM took more CPU than the rest of a step. Outside a transaction a statement
commits by itself, so its locks are never held while its thread waits for the interpreter.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import psycopg
from django.db import connection, transaction
from django.db.models import QuerySet

PART_BYTES = 4_000_000


def first_row(sql: str, **values: Any) -> tuple[Any, ...] | None:
    """Run one statement, in the current transaction if there is one. It raises Django's errors."""
    connection.ensure_connection()
    connection.validate_no_broken_transaction()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        row: tuple[Any, ...] | None = cursor.execute(sql, values, prepare=True).fetchone()
        return row


def write_bytes(sql: str, data: bytes, **values: Any) -> None:
    """Run a statement that returns a row, in which `{data}` stands for bytes of any size.

    The ORM would send them as text, at ten times their size in memory. Many bytes go in parts, by
    way of a large object, as the time that libpq takes to send a value grows with its square.
    """
    if len(data) <= PART_BYTES:
        first_row(sql.format(data="%(data)b"), data=data, **values)
        return
    with transaction.atomic():
        (oid,) = first_row("SELECT lo_create(0)") or (0,)
        for at in range(0, len(data), PART_BYTES):
            part = data[at : at + PART_BYTES]
            first_row("SELECT lo_put(%(oid)s::oid, %(at)s, %(part)b)", oid=oid, at=at, part=part)
        first_row(sql.format(data="lo_get(%(oid)s::oid)"), oid=oid, **values)
        first_row("SELECT lo_unlink(%(oid)s::oid)", oid=oid)


def poll(rows: QuerySet[Any]) -> Callable[[], bool]:
    """Give a function like `rows.exists`, whose SQL is built only once."""
    query = cache(rows.order_by().values("pk")[:1].query.sql_with_params)

    def exists() -> bool:
        with connection.cursor() as cursor:
            cursor.execute(*query())
            return cursor.fetchone() is not None

    return exists
