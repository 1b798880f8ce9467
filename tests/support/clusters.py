"""Migrating a database takes seconds of CPU, so tests copy one that was migrated once per run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from sandbox.cache import build_once

SHARED_FOLDER = "TESTS_SHARED_FOLDER"  # the variable that names a folder of all parallel workers
TEMPLATE = "with_tables"  # a second database in each copy, for CREATE DATABASE to copy in its turn


def copy_migrated_cluster(data_dir):
    """Give the data folder a Postgres that has pat's tables, no rows and no installation's id."""
    original = build_once(Path(os.environ[SHARED_FOLDER]) / "migrated", _build)
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    shutil.copytree(original / "postgres", data_dir / "postgres")


def _build(folder):
    environment = os.environ | {"PAT_DATA_DIR": str(folder)}
    subprocess.run([sys.executable, "-P", __file__], env=environment, check=True)


def _migrate():
    import psycopg
    from django.core.management import call_command

    from pat_web import config
    from pat_web.local import servers

    settings = config.load()
    with servers.running(settings):
        servers.set_up_django()
        call_command("migrate", verbosity=0, skip_checks=True)
        servers.disconnect()
        with psycopg.connect(settings.database_url, dbname="postgres", autocommit=True) as cluster:
            cluster.execute(f"CREATE DATABASE {TEMPLATE} TEMPLATE pat")
            cluster.execute("ALTER SYSTEM SET fsync = off")  # no copy has to outlast a power cut


if __name__ == "__main__":
    _migrate()
