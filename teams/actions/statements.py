"""The writes of every step and the polls of an idle system use prepared SQL, and not the ORM.

Building these with the ORM took more CPU than the rest of a step. Outside a transaction a statement
commits by itself, so its locks are never held while its thread waits for the interpreter.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import psycopg
from django.db import connection
from django.db.models import QuerySet


def first_row(sql: str, **values: Any) -> tuple[Any, ...] | None:
    """Run one statement, in the current transaction if there is one. It raises Django's errors."""
    connection.ensure_connection()
    connection.validate_no_broken_transaction()
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        row: tuple[Any, ...] | None = cursor.execute(sql, values, prepare=True).fetchone()
        return row


def poll(rows: QuerySet[Any]) -> Callable[[], bool]:
    """Give a function like `rows.exists`, whose SQL is built only once."""
    query = cache(rows.order_by().values("pk")[:1].query.sql_with_params)

    def exists() -> bool:
        with connection.cursor() as cursor:
            cursor.execute(*query())
            return cursor.fetchone() is not None

    return exists
