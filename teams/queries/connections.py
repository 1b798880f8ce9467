"""A thread keeps its pooled database connection until it gives it back."""

from django.db import connection


def release_connection() -> None:
    """Give this thread's connection back before a long wait, unless a transaction is using it."""
    if not connection.in_atomic_block:
        connection.close()
