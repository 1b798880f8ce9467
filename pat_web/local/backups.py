"""A backup is one zip with every table, the added problems and the secret key.

Tables are in Postgres's text format for COPY, so no program of a matching version is needed.
"""

import json
import zipfile
import zlib
from pathlib import Path
from typing import IO

from django.contrib.auth.models import User
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from psycopg import sql

from inputs.faults import InputError
from pat_web.config import Config
from pat_web.local import servers
from pat_web.local.installation import model_tables
from sandbox.files import File, place
from teams.actions import accounts
from teams.actions.lifecycle import pausing
from teams.models import Experiment, SavedModel, Worker

FORMAT = "pat-backup"
_OF_THE_MOMENT = (
    *("teams_worker", "teams_webserver", "teams_check", "teams_receipt"),
    *("teams_cargo", "teams_cargopart", "django_session"),
)
_BUILT_AGAIN = ("teams_searchsegment", "teams_searchshard", "teams_lateedit")


def write(config: Config, file: IO[bytes]) -> None:
    """Write a backup that shows the tables at one moment, even while runs go on."""
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        transaction.atomic(),
        connection.cursor() as cursor,
    ):
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        tables = {
            table: [
                each.name for each in connection.introspection.get_table_description(cursor, table)
            ]
            for table in model_tables()
            if table not in (*_OF_THE_MOMENT, *_BUILT_AGAIN)
        }
        for table, columns in tables.items():
            with (
                archive.open(f"tables/{table}", "w", force_zip64=True) as member,
                cursor.copy(f"COPY {_listed(table, columns)} TO STDOUT") as rows,
            ):
                for row in rows:
                    member.write(row)
        for path in filter(Path.is_file, config.added_problems.glob("[!.]*/**/*")):
            archive.write(path, f"added/{path.relative_to(config.added_problems)}")
        if not config.given_secret_key:
            archive.writestr("secret_key", config.secret_key)
        migrations = sorted(MigrationRecorder(connection).applied_migrations())
        manifest = {"format": FORMAT, "migrations": migrations, "tables": tables}
        archive.writestr("manifest.json", json.dumps(manifest))


def restore(config: Config, path: Path) -> None:
    """Restore a backup into an installation that has nothing to lose, or raise InputError."""
    if held := _what_would_be_lost():
        raise InputError(
            f"This installation has {' and '.join(held)}, which a restore would erase. Restore "
            "into a new PAT_DATA_DIR, and into an empty database if you set DATABASE_URL."
        )
    if Worker.objects.alive().exists():
        raise InputError("pat is running on this database. Stop it, and restore then.")
    try:
        with zipfile.ZipFile(path) as archive, transaction.atomic():
            _check_added_problems(config, archive)
            _load(archive)
            _check_key(config, archive)
            _unpack(config, archive)
    except (OSError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a whole backup of pat: {error}") from None
    servers.migrate(config)
    # The original may still be running them, and spending.
    for experiment in Experiment.objects.filter(status__in=Experiment.LIVE, stop_reason=""):
        pausing.pause(experiment)


def _what_would_be_lost() -> list[str]:
    """Name what a restore would erase. The local owner doesn't count, as any command makes one."""
    found = {
        "runs": Experiment.objects.exists(),
        "models": SavedModel.objects.exists(),
        "people": User.objects.exclude(username=accounts.OWNER).exists(),
    }
    return [name for name, exists in found.items() if exists]


def _check_added_problems(config: Config, archive: zipfile.ZipFile) -> None:
    slugs = {name.split("/")[1] for name in archive.namelist() if name.startswith("added/")}
    if taken := sorted(slug for slug in slugs if (config.added_problems / slug).exists()):
        raise InputError(
            f"The backup would replace the added problems {', '.join(taken)}. Restore into a new "
            f"PAT_DATA_DIR, or move them out of {config.added_problems}."
        )


def _load(archive: zipfile.ZipFile) -> None:
    manifest = json.loads(archive.read("manifest.json"))
    if manifest["format"] != FORMAT:
        raise ValueError(f"it is a {manifest['format']}")
    migrations = [(app, name) for app, name in manifest["migrations"]]
    if not set(migrations) <= MigrationExecutor(connection).loader.graph.nodes.keys():
        raise InputError("That backup was made by a newer pat. Upgrade this one first.")
    with connection.cursor() as cursor:
        # The tables are made again as they were then, and brought up to date afterwards.
        everything = ", ".join(
            map(connection.ops.quote_name, [*model_tables(), "django_migrations"])
        )
        cursor.execute(f"DROP TABLE {everything} CASCADE")
        state = MigrationExecutor(connection).migrate(list(dict(migrations).items()))
        cursor.execute("SET CONSTRAINTS ALL DEFERRED")
        for table, columns in manifest["tables"].items():
            with (
                archive.open(f"tables/{table}") as member,
                cursor.copy(f"COPY {_listed(table, columns)} FROM STDIN") as rows,
            ):
                while chunk := member.read(2**20):
                    rows.write(chunk)
        models = state.apps.get_models(include_auto_created=True)
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _check_key(config: Config, archive: zipfile.ZipFile) -> None:
    theirs = archive.read("secret_key").decode() if "secret_key" in archive.namelist() else None
    differs = theirs and config.given_secret_key and theirs.strip() != config.secret_key
    if differs and SavedModel.objects.exclude(sealed_key="").exists():
        raise InputError(
            "This PAT_SECRET_KEY can't read the backup's model keys. Set it to the text of the "
            "file secret_key in the backup, and restore again."
        )


def _unpack(config: Config, archive: zipfile.ZipFile) -> None:
    for member in archive.infolist():
        if member.filename.startswith("added/"):
            file = File(archive.read(member), bool(member.external_attr >> 16 & 0o100))
            place(config.data_dir, {member.filename: file})
    if "secret_key" in archive.namelist():
        key = config.data_dir / "secret_key"
        key.touch(mode=0o600)
        key.write_bytes(archive.read("secret_key"))


def _listed(table: str, columns: list[str]) -> str:
    names = (sql.Identifier(name).as_string() for name in (table, *columns))
    return f"{next(names)} ({', '.join(names)})"
