"""This module checks that the database is pat's, and that the data folder belongs to it.

Workspaces are named after rows. With another database, pat would take them for those of deleted
runs, or hand them to other agents. So an installation has an id, which its database and each of its
data folders keep. A backup does not, because a restored copy goes its own way.
"""

import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.apps import apps
from django.db import connection, transaction
from django.utils import timezone

from inputs.faults import some_of
from pat_web.config import Config, SettingError

TABLE = "pat_installation"
FILE = "installation"
MOST_NAMED = 3
CLOCK_SKEW = timedelta(seconds=5)  # between a worker's machine and the database's
_IF_LOST = (
    "If its database is lost, restore a backup into a new folder, and move workspaces/ and home/ "
    "into that."
)
# Another Django program has the same tables for people and sessions, but it has none of these.
_TELLING_TABLES = {TABLE, "teams_problemversion"}
_ALL_TABLES = """
    SELECT CASE WHEN nspname = current_schema() THEN relname::text
        ELSE nspname || '.' || relname END
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^(pg_|information_schema$)'
    AND NOT EXISTS (
        SELECT FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e'
    )
"""


def claim(config: Config) -> None:
    """Tie the data folder to the database, or raise SettingError having changed neither.

    The caller sees to it that no other process does this at the same time.
    """
    with connection.cursor() as cursor:
        cursor.execute(_ALL_TABLES)
        tables = {name for (name,) in cursor.fetchall()}
    _require_only_our_tables(config, tables)
    known = _id_in_database() if TABLE in tables else None
    mark = config.data_dir / FILE
    marked = mark.read_text().strip() if mark.exists() else None
    belongs_to_another = marked not in (None, known)
    workspaces = _workspaces(config)
    if "teams_agent" not in tables:
        if belongs_to_another or workspaces or (config.data_dir / "home").exists():
            raise _mismatch(config, _IF_LOST)
    elif belongs_to_another:
        raise _mismatch(config, f"If this is a restored copy of its own, delete {mark}.")
    elif workspaces:
        if not marked and not _made_by_its_agents(workspaces):
            raise _mismatch(config, "If you are sure of both, move workspaces/ out of the folder.")
        _require_none_newer(config, workspaces)
    if not marked:
        draft = mark.with_suffix(".new")
        draft.write_text(f"{known or _give_database_an_id()}\n")
        draft.replace(mark)


def model_tables() -> list[str]:
    return sorted(model._meta.db_table for model in apps.get_models(include_auto_created=True))


def _require_only_our_tables(config: Config, tables: set[str]) -> None:
    ours = {*model_tables(), "django_migrations", TABLE} if tables & _TELLING_TABLES else set()
    if others := sorted(tables - ours):
        raise SettingError(
            f"There are tables in {_database(config)} that this pat did not make: "
            f"{some_of(others, MOST_NAMED)}. Nothing was changed. Set DATABASE_URL to an empty "
            "database, or unset it to use a private one."
        )


def _workspaces(config: Config) -> dict[int, Path]:
    """Return the data folder's workspaces, by the ids of their agents."""
    folders = (config.data_dir / "workspaces").glob("*")
    return {int(path.name): path for path in folders if path.name.isdecimal()}


def _made_by_its_agents(workspaces: dict[int, Path]) -> bool:
    """Return whether the database names this machine, or the workspaces' dates fit its agents."""
    from teams.models import Agent, Worker
    from teams.queries import machine

    if any(model.objects.filter(home=machine.home()).exists() for model in (Agent, Worker)):
        return True
    agents = Agent.objects.filter(pk__in=workspaces)
    lives = agents.values_list("pk", "team__started_at", "team__ended_at")
    return bool(lives) and all(
        started
        and started - CLOCK_SKEW
        <= datetime.fromtimestamp(workspaces[pk].stat().st_mtime, UTC)
        <= (ended or timezone.now()) + CLOCK_SKEW
        for pk, started, ended in lives
    )


def _require_none_newer(config: Config, workspaces: dict[int, Path]) -> None:
    """Refuse workspaces newer than the database, which would delete them and reuse their ids."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_sequence_last_value(pg_get_serial_sequence('teams_agent', 'id'))")
        last = cursor.fetchone()[0] or 0
    if max(workspaces) > last:
        raise SettingError(
            f"The data folder {config.data_dir} has workspaces of agents that {_database(config)} "
            "never had, so that is an older copy or another's. Nothing was changed. Choose the "
            f"right database, or move those numbered above {last} out of workspaces/."
        )


def _id_in_database() -> str:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT id FROM {TABLE}")
        return str(cursor.fetchone()[0])


@transaction.atomic
def _give_database_an_id() -> str:
    """Store a new id. This precedes migrations, so that a half-made database is known too."""
    name = uuid.uuid4().hex
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE {TABLE} (id text PRIMARY KEY)")
        cursor.execute(f"INSERT INTO {TABLE} VALUES (%s)", [name])
    return name


def _mismatch(config: Config, otherwise: str) -> SettingError:
    return SettingError(
        f"The data folder {config.data_dir} and {_database(config)} belong to different "
        "installations. Nothing was changed. Choose the folder's own database with DATABASE_URL "
        f"(in .env, PAT_DATABASE_URL), or a new folder with PAT_DATA_DIR. {otherwise}"
    )


def _database(config: Config) -> str:
    if not config.external_database_url:
        return "the private database"
    return f'the database "{connection.settings_dict["NAME"]}"'
