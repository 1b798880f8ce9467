"""Deleting a test's few rows is much quicker than Django's flush, which makes every table anew."""

from django.db import connection, transaction

from pat_web.local.installation import model_tables


def empty_tables(*kept):
    """Delete the rows of every model but those in `kept`. Row ids go on counting."""
    spared = {model._meta.db_table for model in kept}
    deletions = [f'DELETE FROM "{table}"' for table in model_tables() if table not in spared]
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(";".join(deletions))
