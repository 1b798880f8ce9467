"""Whose database and whose data folder it is, as the commands see it."""

import os
import sys
import uuid

import psycopg
import pytest
from django.utils import timezone

from sandbox.cache import build_once
from teams.actions.lifecycle import deleting
from teams.models import Agent, Team
from tests.support import clusters
from tests.support.records import arm, experiment, members
from tests.support.stack import Stack

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"


@pytest.fixture
def new_database(servers):
    """Makes a database in the tests' cluster, empty unless asked, and gives its address."""

    def make(*, tables=False):
        name = f"d{uuid.uuid4().hex}"
        template = clusters.TEMPLATE if tables else "DEFAULT"
        run_sql(servers.database_url, f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"{servers.database_url.rpartition('/')[0]}/{name}"

    return make


@pytest.fixture
def on(servers, tmp_path):
    """`on(url)` runs commands with that database, and always with the same data folder."""
    return lambda url, **more: Stack(
        tmp_path, DATABASE_URL=url, REDIS_URL=servers.redis_url, **more
    )


def run_sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return [row[0] for row in cursor] if cursor.description else None


def plant_workspace(stack):
    work = stack.data_dir / "workspaces/1/1/work.txt"
    work.parent.mkdir(parents=True)
    work.write_text("twelve hours")
    return work


@pytest.mark.heavy
def test_the_database_in_a_projects_env_file_is_not_touched(new_database, tmp_path):
    url = new_database()
    (tmp_path / ".env").write_text(f"DATABASE_URL={url}\n")
    stack = Stack(tmp_path).with_tables()
    del stack.env["DATABASE_URL"]
    assert stack.pat("token").returncode == 0
    assert run_sql(url, TABLES) == []


@pytest.mark.parametrize(
    "theirs",
    [
        "CREATE TABLE orders ()",
        "CREATE TABLE auth_user (); CREATE TABLE django_migrations ()",
        "CREATE SCHEMA shop; CREATE VIEW shop.orders AS SELECT 1",
    ],
)
@pytest.mark.heavy
def test_a_database_with_another_programs_tables_is_refused(new_database, on, theirs):
    run_sql(url := new_database(), theirs)
    before = run_sql(url, TABLES)
    for command in (["token"], ["restore", "b.zip"], ["up", "--port", "0"]):
        done = on(url).pat(*command)
        assert done.returncode == 2
        assert "that this pat did not make" in done.stderr
    assert run_sql(url, TABLES) == before


@pytest.mark.heavy
def test_a_strangers_table_among_pats_own_is_refused(new_database, on):
    url = new_database(tables=True)
    assert on(url).pat("token").returncode == 0
    run_sql(url, "CREATE TABLE orders ()")
    assert "did not make: orders." in on(url).pat("token").stderr


@pytest.mark.heavy
def test_a_data_folder_works_with_its_own_database_alone(new_database, on):
    own, empty, other = new_database(tables=True), new_database(), new_database(tables=True)
    assert on(own).pat("token").returncode == 0
    assert on(other, PAT_DATA_DIR="elsewhere").pat("token").returncode == 0
    work = plant_workspace(on(own))
    for url in (empty, other, ""):
        done = on(url).pat("up", "--port", "0")
        assert done.returncode == 2
        assert "belong to different installations" in done.stderr
    assert work.exists()
    assert run_sql(empty, TABLES) == []
    assert "older copy" in on(own).pat("token").stderr
    run_sql(own, "SELECT setval('teams_agent_id_seq', 1)")
    assert on(own).pat("token").returncode == 0


def test_a_folder_with_no_id_is_not_given_to_a_database_that_lacks_its_agents(new_database, on):
    empty, other = new_database(), new_database(tables=True)
    assert on(other, PAT_DATA_DIR="elsewhere").pat("token").returncode == 0
    plant_workspace(on(empty))
    for url in (empty, other):
        assert "belong to different installations" in on(url).pat("token").stderr


@pytest.mark.parametrize("case", ["its agent moved", "a run was deleted", "another's agent"])
@pytest.mark.heavy
def test_a_workers_folder_with_no_id_is_adopted_if_these_agents_worked_in_it(
    transactional_db, servers, on, case
):
    deleted, kept = (members(experiment(arm(1, [1])))[0] for _ in range(2))
    deleting.delete(deleted.team.experiment)
    Team.objects.update(started_at=timezone.now(), ended_at=timezone.now())
    stack = on(servers.database_url)
    (workspace := stack.data_dir / f"workspaces/{kept.pk}").mkdir(parents=True)
    if case == "a run was deleted":
        (stack.data_dir / f"workspaces/{deleted.pk}").mkdir()
        (build_once(stack.data_dir / "home", lambda _: None) / "name").write_text("here")
        Agent.objects.update(home="here")
    if case != "its agent moved":
        os.utime(workspace, (0, 0))
    assert stack.pat("token").returncode == (2 if case == "another's agent" else 0)


def test_a_shells_celery_settings_choose_no_broker(tmp_path):
    stack = Stack(tmp_path, CELERY_BROKER_URL="redis://127.0.0.1:9")
    show = "from pat_web.celery import app; print(app.conf.broker_url)"
    asking = Stack(tmp_path, command=[sys.executable, "-c", show])
    done = asking.pat(env=stack.env | {"DJANGO_SETTINGS_MODULE": "pat_web.settings"})
    assert done.stdout.startswith("redis+socket://")


@pytest.mark.heavy
def test_a_folder_whose_database_is_in_the_env_file_is_not_tied_to_an_empty_one(
    new_database, on, tmp_path
):
    url = new_database(tables=True)
    with (stack := on(url)):
        pass
    (stack.data_dir / "installation").unlink()
    del stack.env["DATABASE_URL"], stack.env["PAT_DATABASE_URL"]
    (tmp_path / ".env").write_text(f"DATABASE_URL={url}")
    assert "(in .env, PAT_DATABASE_URL)" in stack.pat("token").stderr
    (tmp_path / ".env").write_text(f"PAT_DATABASE_URL={url}")
    assert stack.pat("token").returncode == 0
