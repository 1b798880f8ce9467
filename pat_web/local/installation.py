"""Makes sure that the database is pat's, and that the data folder belongs to that database.

Workspaces are named after rows. With another database, pat would take them for those of deleted
runs, or hand them to other agents. So an installation has an id, which its database and each of
its data folders keep. A backup does not, because a restored copy goes its own way.
"""

import uuid
from pathlib import Path

from django.apps import apps
from django.db import connection, transaction

from pat_web.config import Config, SettingError

TABLE = "pat_installation"
FILE = "installation"
MOST_NAMED = 3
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
    if mark.exists():
        if mark.read_text().strip() != known:
            raise _mismatch(
                config,
                f"To tie them anyway, as after a restore, delete {mark}.",
            )
        return
    has_agents = "teams_agent" in tables
    _require_known_workspaces(config, has_agents=has_agents)
    if not has_agents and (config.data_dir / "home").exists():
        raise _mismatch(config, "Workers have run in the folder, and the database is empty.")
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
            f"{_some_of(others)}. Nothing was changed. Set DATABASE_URL to an empty database, "
            "or unset it to use a private one."
        )


def _require_known_workspaces(config: Config, *, has_agents: bool) -> None:
    """A folder that has no id yet may be taken only by the database whose agents worked in it."""
    from teams import machine
    from teams.models import Agent, Worker

    root = config.data_dir / "workspaces"
    ids = {int(path.name) for path in root.glob("*") if path.name.isdecimal()}
    if not ids:
        return
    if has_agents and any(
        model.objects.filter(home=machine.home()).exists() for model in (Agent, Worker)
    ):
        ids -= set(Agent.objects.filter(pk__in=ids).values_list("pk", flat=True))
    if ids:
        names = _some_of([str(Path(root.name, str(each))) for each in sorted(ids)])
        raise _mismatch(config, f"If their runs were deleted, delete these from it: {names}.")


def _id_in_database() -> str:
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT id FROM {TABLE}")
        return str(cursor.fetchone()[0])


@transaction.atomic
def _give_database_an_id() -> str:
    """This comes before the migrations, so that a database which is half set up is known too."""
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


def _some_of(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
